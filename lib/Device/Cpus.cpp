#include "nautilus/Device/Device.h"
#include "nautilus/Device/HostFeatures.h"

#include <unistd.h>

namespace nautilus {
namespace {

constexpr const char *kX86 = "x86_64-unknown-linux-gnu";

CpuFacts sse2() { return {kX86, "x86-64", "", 16, 16, 32 << 10, 256 << 10}; }

CpuFacts avx2() { return {kX86, "x86-64", "+avx2,+fma,+f16c,+bmi2", 32, 16, 32 << 10, 512 << 10}; }

CpuFacts avx512() {
  return {kX86,     "x86-64", avx2().features + ",+avx512f,+avx512vl,+avx512bw,+avx512dq", 64, 32,
          32 << 10, 1 << 20};
}

CpuFacts neon() { return {"aarch64-unknown-linux-gnu", "generic", "+neon", 16, 32, 64 << 10, 1 << 20}; }

CpuFacts host() {
  auto has = [](std::string_view feature) {
    for (std::string_view found : hostFeatures())
      if (found == feature)
        return true;
    return false;
  };
  CpuFacts facts = has("neon") ? neon() : has("avx512f") ? avx512() : has("avx2") ? avx2() : sse2();
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes >= 16 << 10)
    facts.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes >= 128 << 10)
    facts.l2Bytes = bytes;
#endif
  return facts;
}

Device cpu(std::string name, CpuFacts facts) {
  return {.name = std::move(name),
          .processors = 16,
          .hertz = 3e9,
          .memoryBytesPerSecond = 3e10,
          .lastCacheBytes = 32 << 20,
          .cpu = std::move(facts)};
}

} // namespace

std::span<const Device> cpuDevices() {
  static const Device devices[] = {cpu("cpu", host()), cpu("sse2", sse2()), cpu("avx2", avx2()),
                                   cpu("avx512", avx512()), cpu("neon", neon())};
  return devices;
}

} // namespace nautilus

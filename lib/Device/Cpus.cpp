#include "nautilus/Device/Device.h"

namespace nautilus {

std::span<const Device> cpuDevices() {
  static const Device devices[] = {
      {.name = "cpu",
       .processors = 16,
       .hertz = 3e9,
       .memoryBytesPerSecond = 3e10,
       .lastCacheBytes = 32 << 20,
       .cpu = CpuFacts{"x86_64-unknown-linux-gnu", "x86-64-v3", "", 32, 16, 32 << 10, 512 << 10}},
  };
  return devices;
}

} // namespace nautilus

// The instruction sets of this machine. Both the compiler and the runtime ask, and they share no library.
#pragma once

#include <string_view>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace nautilus {

/// Those that generated code can use and the system has enabled, as LLVM spells them.
inline const std::vector<std::string_view> &hostFeatures() {
  static const std::vector<std::string_view> features = [] {
    std::vector<std::string_view> found;
#if defined(__x86_64__)
    __builtin_cpu_init();
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_F16C) || !__builtin_cpu_supports("avx2") ||
        !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
      return found;
    found.insert(found.end(), {"avx2", "fma", "f16c", "bmi2"});
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
      found.insert(found.end(), {"avx512f", "avx512vl", "avx512bw", "avx512dq"});
#elif defined(__aarch64__)
    found.push_back("neon");
#endif
    return found;
  }();
  return features;
}

} // namespace nautilus

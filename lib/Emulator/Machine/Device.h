// What outlasts a launch.
#pragma once

#include "Machine/GlobalMemory.h"
#include "Machine/Limits.h"
#include "Ptx/Syntax.h"

#include <set>

namespace nautilus::emulator {

using syntax::Extent;

struct Device {
  Model model;
  NautilusEmulatorCounters counters{};
  GlobalMemory memory{model, counters};
  std::vector<uint64_t> lineCounts;
  std::set<std::string> forms;
  uint64_t seed = 0;
  bool hardwareRounding = false;
};

inline Extent coordinates(uint64_t index, const Extent &extent) {
  return {unsigned(index % extent[0]), unsigned(index / extent[0] % extent[1]),
          unsigned(index / extent[0] / extent[1])};
}

} // namespace nautilus::emulator

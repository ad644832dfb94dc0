// From a target's name to the GPU, or the emulator, that runs its code.
#include "GpuMachine.h"

#include <algorithm>
#include <charconv>

namespace nautilus {
namespace {

/// 0 for a target that is not NVIDIA's.
int capabilityOf(std::string_view target) {
  constexpr std::string_view kPrefix = "sm_";
  int capability = 0;
  if (target.starts_with(kPrefix))
    std::from_chars(target.data() + kPrefix.size(), target.data() + target.size(), capability);
  return capability;
}

/// -1 if there is none. A GPU of the target's own kind comes before one that only runs its PTX.
int findOrdinal(std::string_view target) {
  auto ordinalIn = [](const auto &gpus, auto found) {
    return found == gpus.end() ? -1 : int(found - gpus.begin());
  };
  if (isAmdTarget(target)) {
    const std::vector<std::string> gpus = listAmdGpus();
    return ordinalIn(gpus, std::ranges::find(gpus, target));
  }
  const std::vector<int> gpus = listGpus();
  auto found = std::ranges::find(gpus, capabilityOf(target));
  if (found == gpus.end())
    found = std::ranges::find_if(gpus, [&](int capability) { return runsOn(target, capability); });
  return ordinalIn(gpus, found);
}

} // namespace

bool isGpuTarget(std::string_view target) { return isAmdTarget(target) || capabilityOf(target); }
bool isAmdTarget(std::string_view target) { return target.starts_with("gfx"); }

bool runsOn(std::string_view target, int capability) {
  // Hopper's code uses instructions that no later GPU has.
  constexpr int kHopper = 90;
  const int needed = capabilityOf(target);
  return needed && (needed == kHopper ? capability == needed : capability >= needed);
}

bool hasGpuFor(std::string_view target) { return findOrdinal(target) >= 0; }

std::unique_ptr<Machine> openGpuFor(std::string_view target) {
  const int ordinal = findOrdinal(target);
  if (ordinal < 0)
    return nullptr;
  return isAmdTarget(target) ? openAmdGpu(ordinal) : openGpu(ordinal);
}

std::unique_ptr<Emulator> openEmulatorFor(std::string_view target, const std::string &folder) {
  return isAmdTarget(target) ? openAmdEmulator(folder + "/libNautilusAmdEmulator.so")
                             : openEmulator(folder + "/libNautilusEmulator.so", capabilityOf(target));
}

} // namespace nautilus

// The emulator's own entry points.
#pragma GCC visibility push(default)
#include "nautilus/Emulator/Emulator.h"
#pragma GCC visibility pop

#include "Driver/State.h"

#include <utility>

using namespace nautilus::emulator;

void nautilusEmulatorTakeCounters(NautilusEmulatorCounters *counters) {
  guard([&](State &state) {
    at(counters) = std::exchange(state.device.counters, {});
    state.device.memory.cache.clear();
  });
}

const char *nautilusEmulatorLastFault() {
  static thread_local std::string text;
  guard([](State &state) { text = state.lastFault; });
  return text.c_str();
}

void nautilusEmulatorSetSeed(uint64_t seed) {
  guard([&](State &state) { state.device.seed = seed; });
}

void nautilusEmulatorSetHardwareRounding(int enabled) {
  guard([&](State &state) { state.device.hardwareRounding = enabled; });
}

const char *nautilusEmulatorTakeForms() {
  static thread_local std::string text;
  guard([](State &state) {
    text.clear();
    for (const std::string &form : std::exchange(state.device.forms, {}))
      text += form + '\n';
  });
  return text.c_str();
}

size_t nautilusEmulatorTakeLineCounts(uint64_t *counts, size_t lines) {
  size_t needed = 0;
  guard([&](State &state) {
    std::vector<uint64_t> &known = state.device.lineCounts;
    needed = known.size();
    if (!counts || lines < needed)
      return;
    std::fill(std::ranges::copy(known, counts).out, counts + lines, 0);
    known.clear();
  });
  return needed;
}

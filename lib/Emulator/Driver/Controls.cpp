// The emulator's own entry points.
#pragma GCC visibility push(default)
#include "nautilus/Emulator/Emulator.h"
#pragma GCC visibility pop

#include "Driver/Driver.h"

#include <utility>

using namespace nautilus::emulator;

void nautilusEmulatorTakeCounters(NautilusEmulatorCounters *counters) {
  enter(Needs::Nothing, [&](Driver &driver) {
    at(counters) = std::exchange(driver.device.counters, {});
    driver.device.memory.cache.clear();
  });
}

const char *nautilusEmulatorLastFault() {
  static thread_local std::string text;
  enter(Needs::Nothing, [](Driver &driver) { text = driver.lastFault; });
  return text.c_str();
}

void nautilusEmulatorSetSeed(uint64_t seed) {
  enter(Needs::Nothing, [&](Driver &driver) { driver.device.seed = seed; });
}

void nautilusEmulatorSetHardwareRounding(int enabled) {
  enter(Needs::Nothing, [&](Driver &driver) { driver.device.hardwareRounding = enabled; });
}

const char *nautilusEmulatorTakeForms() {
  static thread_local std::string text;
  enter(Needs::Nothing, [](Driver &driver) {
    text.clear();
    for (const std::string &form : std::exchange(driver.device.forms, {}))
      text += form + '\n';
  });
  return text.c_str();
}

int nautilusEmulatorSetDevice(int capability) {
  return int(enter(Needs::Nothing, [&](Driver &driver) {
    const Model *model = std::ranges::find(models, unsigned(capability), &Model::capability);
    if (model == std::end(models))
      fail(Status::InvalidValue, "the emulator has devices of compute capability 80, 90 and 120, not %d",
           capability);
    driver.device.model = *model;
    driver.device.memory.cache = Cache(model->l2Bytes);
  }));
}

size_t nautilusEmulatorTakeLineCounts(uint64_t *counts, size_t lines) {
  size_t needed = 0;
  enter(Needs::Nothing, [&](Driver &driver) {
    std::vector<uint64_t> &known = driver.device.lineCounts;
    needed = known.size();
    if (!counts || lines < needed)
      return;
    std::fill(std::ranges::copy(known, counts).out, counts + lines, 0);
    known.clear();
  });
  return needed;
}

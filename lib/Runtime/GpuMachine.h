// What the machines of NVIDIA and of AMD have in common.
#pragma once

#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Machine.h"

namespace nautilus {

/// A handle that is destroyed with its owner.
using Owned = std::unique_ptr<void, std::function<void(void *)>>;

/// Throws InputError unless `fits`. `device` is the machine's name and architecture.
inline void requireFit(bool fits, const Module &module, const std::string &device) {
  if (!fits)
    throw InputError("'" + module.name + "' is compiled for " + module.target + ", which the " + device +
                     " cannot run; compile it again, with --target native");
}

/// In seconds. The device must be current.
template <typename Driver>
double timeByEvents(const Driver &driver, const std::function<void()> &launches) {
  auto newEvent = [&] {
    void *event = nullptr;
    driver.eventCreate(&event, 0);
    return Owned(event, [&](void *made) { driver.eventDestroy.unchecked(made); });
  };
  Owned start = newEvent(), end = newEvent();
  driver.eventRecord(start.get(), nullptr);
  launches();
  driver.eventRecord(end.get(), nullptr);
  driver.eventSynchronize(end.get());
  float milliseconds = 0;
  driver.eventElapsedTime(&milliseconds, start.get(), end.get());
  return milliseconds * 1e-3;
}

/// A GPU's machine whose `driver()` is an emulator's library.
template <typename Base>
class Emulated : public Base {
public:
  using Base::Base;

  Machine::Kind kind() const override { return Machine::Kind::Emulator; }
  double time(const std::function<void()> &) override { throw InputError("the emulator has no clock"); }

  NautilusEmulatorCounters takeCounters() override {
    NautilusEmulatorCounters counters{};
    call("nautilusEmulatorTakeCounters", &counters);
    return counters;
  }
  std::vector<uint64_t> takeLineCounts() override {
    std::vector<uint64_t> counts;
    for (size_t lines; (lines = call<size_t>("nautilusEmulatorTakeLineCounts", counts.data(),
                                             counts.size())) > counts.size();)
      counts.resize(lines);
    return counts;
  }
  std::string takeForms() override { return call<const char *>("nautilusEmulatorTakeForms"); }
  void setSeed(uint64_t seed) override { call("nautilusEmulatorSetSeed", seed); }
  void setHardwareRounding(bool enabled) override {
    call("nautilusEmulatorSetHardwareRounding", int{enabled});
  }

protected:
  template <typename Result = void, typename... Parameters>
  Result call(const char *symbol, Parameters... arguments) {
    auto function = reinterpret_cast<Result (*)(Parameters...)>(this->driver().find(symbol));
    if (!function)
      throw InputError(std::string("the emulator's library lacks ") + symbol);
    return function(arguments...);
  }
};

} // namespace nautilus

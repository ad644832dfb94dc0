// Choosing a machine, and running a Module on it.
#pragma once

#include "Inputs.h"
#include "Layouts.h"

#include "nautilus/Device/Device.h"
#include "nautilus/Runtime/Executable.h"
#include "nautilus/Tuning/Targets.h"

namespace nautilus::run {

/// The device itself if it is here, and otherwise the emulator.
std::unique_ptr<Machine> openMachine(const Device &device, const Options &options, Report &report);

/// One call, with its tensors in the machine's memory.
class Execution {
public:
  /// `sizes` matters for the dynamic sizes that no input has as a dimension. The inputs must outlive this.
  Execution(Executable &executable, Machine &machine, const Tensors &inputs, const SizeMap &sizes,
            const Options &options);

  /// Gives the results, and reports what ran.
  Tensors run(Report &report);
  void measure(Report &report);

private:
  Tensors runOnce();
  SizeMap namedSizes() const;

  const Module &module;
  Machine &machine;
  const Tensors &given;
  const Options &options;
  std::vector<int64_t> sizes;
  std::vector<PlacedTensor> inputs;
  std::vector<Machine::Memory> results;
  Machine::Memory workspace;
  Call call;
};

} // namespace nautilus::run

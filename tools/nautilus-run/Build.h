#pragma once

#include "Inputs.h"

#include "nautilus/Compiler/Compiler.h"
#include "nautilus/Device/Device.h"
#include "nautilus/Runtime/Executable.h"

namespace nautilus::run {

/// The code to run: a saved Module, or a spec whose variants are compiled as they are needed.
class Build {
public:
  Build(Module saved, const Options &options, Report &report);
  Build(const Source &source, const SpecSizes &sizes, const Tensors &inputs, const Device &device,
        const Options &options, Report &report);

  const Module &outline() const { return module; }
  Executable loadOn(Machine &machine);

  /// The variant that dense inputs of the typical sizes select.
  const Variant &typicalVariant();
  /// What --emit asks for.
  std::string emit();
  /// What --report asks for.
  const std::string &page() { return typical().page; }

private:
  struct Compiled {
    Variant variant;
    std::string mlir, llvm, assembly, schedule, page;
    std::vector<KernelTime> times;
  };

  mlir::FailureOr<Compiled> compile(size_t position);
  Compiled compileOrRecall(size_t position);
  const Compiled &get(size_t position);
  const Compiled &typical();

  const Options &options;
  Report &report;
  SpecOp spec;
  ProgramOptions chosen;
  std::optional<Compiler> compiler;
  Module module;
  std::vector<std::string> passes;
  std::map<size_t, Compiled> compiled;
};

std::vector<std::string> passNames(const Device &device);

} // namespace nautilus::run

// From a spec to a Module. A function that fails has reported a located error to the context's handler, which
// also receives warnings and, as remarks, the explanation.
#pragma once

#include "nautilus/CostModel/Analytic.h"
#include "nautilus/Module/Module.h"
#include "nautilus/Target/Target.h"
#include "nautilus/Transforms/Prepare.h"

namespace nautilus {

/// What a caller may want to see of one variant's compilation.
struct Observer {
  /// Called with the builtin module around the program after each pass, `nautilus-prepare` included.
  std::function<void(llvm::StringRef pass, mlir::Operation *module)> afterPass;
  Listings listings;
  /// Receives the schedule, as the scheduler completed it.
  ScheduleAttr *schedule = nullptr;
  /// Receives the analytic model's time of each kernel, at the typical sizes.
  std::vector<KernelTime> *times = nullptr;
};

class Compiler {
public:
  /// With `options.aligned` the Module has a guarded variant before the general one. `options.schedule` is
  /// for the variant that typical inputs select; another gets the scheduler's own. The spec must outlive
  /// this.
  static mlir::FailureOr<Compiler> create(SpecOp spec, ProgramOptions options);

  /// The Module, with no more of each variant than its guard on inputs and results.
  const Module &outline() const { return module; }

  mlir::FailureOr<Variant> compileVariant(size_t position, const Observer &observer = {}) const;

  /// The position of the first variant whose outline admits dense inputs of the typical sizes.
  size_t typicalVariant() const;

private:
  SpecOp spec;
  ProgramOptions options;
  Module module;
};

/// The Module with every variant.
mlir::FailureOr<Module> compile(SpecOp spec, const ProgramOptions &options);

} // namespace nautilus

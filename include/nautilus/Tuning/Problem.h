#pragma once

#include "nautilus/Module/Module.h"
#include "nautilus/Scheduler/Space.h"
#include "nautilus/Transforms/Prepare.h"

namespace nautilus {

/// What is tuned: the variant of a spec that dense inputs of its typical sizes select.
class Problem {
public:
  /// Times on a CPU are for that many `threads`; 0 stands for all. A failure has been reported. The spec must
  /// outlive this.
  static mlir::FailureOr<Problem> create(SpecOp spec, ProgramOptions options, int threads);

  struct Compiled {
    /// A Module of the one variant, as a file; empty if there is an error.
    std::string module;
    /// Why there is no Module; or else what should keep it from winning unmeasured, such as a spill.
    std::string objection;
  };

  /// In this process. Nothing is reported.
  Compiled compile(const Candidate &candidate) const;
  /// Side by side, each in a process of its own, so that one that crashes or takes longer than `seconds` is
  /// only refused.
  std::vector<Compiled> compileApart(llvm::ArrayRef<const Candidate *> candidates, double seconds) const;

  /// Null, with nothing reported, if the text is no legal schedule of this problem.
  const Candidate *candidateOf(llvm::StringRef schedule) const;

  SpecOp spec;
  /// With every size of the spec.
  ProgramOptions options;
  const Device *device = nullptr;
  int threads = 1;
  std::unique_ptr<ScheduleSpace> space;
};

/// What a prediction divides a kernel's tasks among: a GPU's own, or that many threads, 0 standing for all.
int processorsOf(const Device &device, int threads);

} // namespace nautilus

// Turns a spec into a program, by fixing all that steers its compilation.
#pragma once

#include "nautilus/Dialect/Schedule/Attrs.h"

#include <map>

namespace nautilus {

using SizeMap = std::map<std::string, int64_t, std::less<>>;

struct ProgramOptions {
  std::string target = "cpu", precision = "default";
  bool aligned = true;
  /// Replaces static sizes, and the typical values of dynamic ones.
  SizeMap sizes;
  ScheduleAttr schedule;
  /// How long Z3 may look for a better order of each loop; with 0 the heuristic's stands.
  double solverSeconds = 0;
};

/// The program's attribute that holds `solverSeconds`, unless that is 0.
inline constexpr llvm::StringLiteral kSolverSecondsName = "nautilus.solver_seconds";

/// Every size of the spec, static and dynamic, as an i64: that of `overrides`, or else the spec's own.
mlir::FailureOr<mlir::DictionaryAttr> resolveSizes(SpecOp spec, const SizeMap &overrides);

/// Builds the program at the builder's insertion point. Static sizes become constants, and example lines and
/// definitions that reach no result are dropped.
mlir::FailureOr<ProgramOp> prepare(mlir::OpBuilder &builder, SpecOp spec, const ProgramOptions &options);

} // namespace nautilus

// One way through the rest of the pipeline, and what the assembler made of it.
#pragma once

#include "nautilus/Compiler/Compiler.h"

namespace nautilus {

/// Runs the device's steps in the range, and verifies the IR after each.
mlir::LogicalResult runSteps(ProgramOp program, size_t first, size_t end, const Observer &observer);
/// Runs the steps from `first` on, and the assembler.
mlir::FailureOr<Variant> finish(ProgramOp program, size_t first, const Observer &observer);

/// The outcome of `finish` on a copy of a program. Its diagnostics are held back.
struct Attempt {
  mlir::FailureOr<Variant> variant = mlir::failure();
  ScheduleAttr schedule;
  std::vector<KernelTime> times;
  std::vector<mlir::Diagnostic> diagnostics;
};

/// Assembles the rules' tiles for the kernels that have none. Each kernel that spills is given tiles that
/// need fewer registers, and the whole is tried again. Returns the last attempt, or nothing if there was no
/// choice.
std::optional<Attempt> avoidSpills(ProgramOp program);

} // namespace nautilus

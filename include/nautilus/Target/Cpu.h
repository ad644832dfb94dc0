// The CPU's passes, in order. docs/cpu.md describes the code that they make.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Leaves no `tile.shortcut` and no product of narrow factors, and puts each reduction next to its input.
mlir::LogicalResult normaliseForCpu(ProgramOp program);

/// Replaces each `tile.kernel` by an `llvm.func` of vector loops.
mlir::LogicalResult lowerForCpu(ProgramOp program);

} // namespace nautilus

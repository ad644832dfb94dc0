#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Turns each `tile.kernel`, with its layouts and channels, into an `llvm.func` of NVVM.
mlir::LogicalResult lowerToNvvm(ProgramOp program);

/// The assembler that a compilation would run; empty if there is none.
std::string ptxasPath();

} // namespace nautilus

#pragma once

#include "nautilus/Dialect/Spec/Ops.h"
#include "nautilus/Module/Module.h"

namespace nautilus {

/// A tensor as the runtime knows it. Dynamic sizes are numbered in the order of the program's `sizes`.
mlir::FailureOr<Buffer> describeBuffer(Expr tensor, ProgramOp program);

} // namespace nautilus

// Stage 2: from fused kernels to tiles in loops. docs/tiling.md describes each pass.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Turns each `nautilus.kernel` into a `tile.kernel`, as its TilingAttr says.
mlir::LogicalResult tileKernels(ProgramOp program);

/// Folds constants, hoists what a loop does not change, shares equal values and drops unused ones.
mlir::LogicalResult cleanUpTiles(ProgramOp program);

} // namespace nautilus

// Stage 2: from fused kernels to tiles in loops. docs/tiling.md describes each pass.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Moves a positive constant factor out of a running extreme, into the exponentials that read it.
mlir::LogicalResult moveScales(ProgramOp program);

/// Lets the reference point of repaired sums trail their running extreme.
mlir::LogicalResult repairLazily(ProgramOp program);

/// Turns each `nautilus.kernel` into a `tile.kernel`, as its TilingAttr says.
mlir::LogicalResult tileKernels(ProgramOp program);

/// Folds constants, hoists what a loop does not change, shares equal values and drops unused ones.
mlir::LogicalResult cleanUpTiles(ProgramOp program);

/// Turns quotients that share a divisor into products.
mlir::LogicalResult invertDivisors(ProgramOp program);

/// Turns f32 exponentials into exp2, of one fma where they have a reference point.
mlir::LogicalResult useExp2(ProgramOp program);

/// Puts the repair of a matrix product's accumulator in a shortcut on its factor being 1.
mlir::LogicalResult skipRepairs(ProgramOp program);

/// Fuses products with the sums that read them.
mlir::LogicalResult useFma(ProgramOp program);

} // namespace nautilus

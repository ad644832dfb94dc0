// Stage 1: from definitions to kernels. lib/Compiler/FusionSteps.cpp has the order.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Folds constants, and marks the casts and quotients whose rounding must not change.
mlir::LogicalResult normalise(ProgramOp program);
/// Turns each cumsum into masked sums over levels of partial totals.
mlir::LogicalResult expandScans(ProgramOp program);
/// Regroups a causal sum whose factors separate as sums within chunks, and a recurrence across them.
mlir::LogicalResult chunkSums(ProgramOp program);
/// Makes each reduction the whole of one definition, which equal reductions share.
mlir::LogicalResult outlineReductions(ProgramOp program);
/// Reorders chains of products, and gives the computed operands of a matrix product names.
mlir::LogicalResult regroupProducts(ProgramOp program);
/// Makes a kernel of each group that the schedule stores, with all else inlined and a loop for each
/// reduction.
mlir::LogicalResult formKernels(ProgramOp program);
/// Moves invariant factors out of nested sums, and gathers constant ones.
mlir::LogicalResult hoistNestedFactors(ProgramOp program);
/// Joins loops over the same indices: siblings as they are, dependent reductions by a rolling update.
mlir::LogicalResult fuseLoops(ProgramOp program);
/// Splits a parallel index at a floordiv, where that uncovers a matrix product.
mlir::LogicalResult splitIndices(ProgramOp program);
/// Finds the condition outside which a loop's points change nothing.
mlir::LogicalResult findLivePoints(ProgramOp program);
/// Spreads the loops that the schedule splits over a kernel of their own, and merges the pieces.
mlir::LogicalResult splitReductions(ProgramOp program);
/// Gives each matrix product two factors, in the type that the precision allows.
mlir::LogicalResult shapeProducts(ProgramOp program);

} // namespace nautilus

// Stage 3: the passes that fit a `tile.kernel` to a GPU, by the roles that its schedule gives it.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Moves dots onto the matrix units, and their factors into channels, staged slots or fragments.
mlir::LogicalResult placeOperands(ProgramOp program);

/// On a device without bulk copies, starts each loop's stages some trips before their products.
mlir::LogicalResult stageAhead(ProgramOp program);

/// Sends products' results through shared memory and bulk copies, where room is left.
mlir::LogicalResult drainResults(ProgramOp program);

/// Gives the bulk copies, and the control flow that leads to them, to a producer role.
mlir::LogicalResult specialiseWarps(ProgramOp program);

/// Lets the two blocks of a cluster fetch half each of the boxes that both want.
mlir::LogicalResult shareCopies(ProgramOp program);

/// Chooses each axis's digits.
mlir::LogicalResult assignLayouts(ProgramOp program);

/// Recomputes long tiles of positions where they are used, so that they hold no registers across loops.
mlir::LogicalResult sinkPositions(ProgramOp program);

/// Lets each thread keep its own part of a running sum until the loop is over.
mlir::LogicalResult deferSums(ProgramOp program);

/// Lets each thread keep its own part of a running extreme, on the trips that leave its reference in place.
mlir::LogicalResult deferExtremes(ProgramOp program);

/// Reorders loops so that products run under other work.
mlir::LogicalResult pipelineLoops(ProgramOp program);

/// Gives back the slots that last a whole task as soon as their last product is done.
mlir::LogicalResult releaseEarly(ProgramOp program);

} // namespace nautilus

// Stage 2 of a schedule. Each chooses a tiling for every `nautilus.kernel` that has none.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

mlir::LogicalResult chooseCpuTiles(ProgramOp program);
mlir::LogicalResult chooseGpuTiles(ProgramOp program);

} // namespace nautilus

// Stage 2 of a schedule. Each chooses a tiling for every `nautilus.kernel` that has none.
#pragma once

#include "nautilus/Dialect/Schedule/Attrs.h"

namespace nautilus {

inline constexpr llvm::StringLiteral kAvoidSpills = "nautilus-avoid-spills",
                                     kChooseTiles = "nautilus-choose-tiles";

mlir::LogicalResult chooseCpuTiles(ProgramOp program);
mlir::LogicalResult chooseGpuTiles(ProgramOp program);

/// The rules' tiling. Each retreat gives the best that needs fewer registers than the one before, if any
/// does.
TilingAttr gpuTilingFor(KernelOp kernel, int retreats);

} // namespace nautilus

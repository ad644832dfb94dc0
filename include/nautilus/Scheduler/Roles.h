#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Stage 3 of a schedule: chooses roles for every `tile.kernel` that has none.
mlir::LogicalResult chooseRoles(ProgramOp program);

/// The groups of four warps that share so many rows of a product.
constexpr int64_t groupsForRows(int64_t rows) { return rows % 128 == 0 ? 2 : rows % 192 == 0 ? 3 : 1; }

/// Whether so many columns are too wide for one group's registers, and fit those of two.
constexpr bool isHalvable(int64_t columns) { return columns > 256 && columns <= 512 && columns % 128 == 0; }

} // namespace nautilus

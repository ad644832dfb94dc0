#pragma once

#include "nautilus/Dialect/Schedule/Attrs.h"

namespace nautilus::tiling {

/// Checks that the kernel reads only what is in scope, and that the tiling fits it. If not, says why.
mlir::LogicalResult checkTiling(KernelOp kernel, TilingAttr tiling);

} // namespace nautilus::tiling

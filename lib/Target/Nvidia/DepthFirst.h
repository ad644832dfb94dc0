#pragma once

#include "mlir/IR/Block.h"

namespace nautilus::nvidia {

/// Tiles are lowered an operation at a time, which keeps every element of every step alive at once. This puts
/// arithmetic right before its first use instead, so that elements are finished one by one. Loads stay early,
/// and nothing moves across a branch or a point that pins the order.
void orderDepthFirst(mlir::Block *block);

} // namespace nautilus::nvidia

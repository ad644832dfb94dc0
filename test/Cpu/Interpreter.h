// Runs a `tile.kernel` one element at a time, in doubles. It knows only the operations that are exact on
// small whole numbers.
#pragma once

#include "nautilus/Dialect/Tile/Ops.h"

namespace nautilus::test {

/// The dense elements of each tensor.
using Contents = llvm::DenseMap<Expr, std::vector<double>>;

/// False if some value was too large to be sure that f32 is exact.
bool interpret(tile::KernelOp kernel, Contents &tensors);

} // namespace nautilus::test

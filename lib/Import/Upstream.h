// All that the importer needs of dialects whose headers are slow to compile. It knows their ops by name.
#pragma once

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Operation.h"

namespace nautilus::import {

/// A `linalg.generic`, or a named op that stands for one.
struct Structure {
  /// For each operand.
  llvm::SmallVector<mlir::AffineMap> maps;
  /// For each loop.
  llvm::SmallVector<bool> reduces;
  /// The operand that each of the body's arguments reads.
  llvm::SmallVector<unsigned> arguments;
};

std::optional<Structure> structureOf(mlir::Operation *op);

} // namespace nautilus::import

#pragma once

#include "nautilus/Dialect/Tile/Ops.h"

#include "mlir/IR/Builders.h"

namespace nautilus::tiling {

/// The constant that a value is, or repeats; null for any other.
Expr constantOf(mlir::Value value);

/// The `tile.map` of this function that gives the value, or null.
tile::MapOp mapOf(mlir::Value value, Kind function);

bool holdsReals(mlir::Value value);
int64_t elementCount(llvm::ArrayRef<tile::Axis> axes);
/// Whether `value` has an axis that `other` lacks.
bool hasAxisBeyond(mlir::Value value, mlir::Value other);

/// Builds tile operations, and folds what it can. A folded result may lack axes of the operands.
class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Builds just before `op`.
  explicit TileBuilder(mlir::Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  /// A scalar of i1, i64, f32 or f64.
  mlir::Value constant(Expr value, mlir::Type type);
  mlir::Value integer(int64_t value);
  /// A scalar of the element type of `like`.
  mlir::Value real(double value, mlir::Value like);

  mlir::Value map(Kind function, llvm::ArrayRef<mlir::Value> inputs);
  mlir::Value convert(mlir::Value input, mlir::Type elementType);
  /// Adds those of the axes that the input lacks.
  mlir::Value broadcast(mlir::Value input, llvm::ArrayRef<tile::Axis> axes);
  /// Reduces over all the axes, also those that the input lacks.
  mlir::Value reduce(Kind reduction, mlir::Value input, llvm::ArrayRef<tile::Axis> axes);

  /// What `otherwise` builds, for which `values` are as good where `condition` holds.
  llvm::SmallVector<mlir::Value> shortcut(mlir::Value condition, llvm::ArrayRef<mlir::Value> values,
                                          llvm::function_ref<llvm::SmallVector<mlir::Value>()> otherwise);

  /// What `map` would give without building a `tile.map`, or null.
  mlir::Value foldMap(Kind function, llvm::ArrayRef<mlir::Value> inputs);
};

/// Replaces the one result of `op`, and erases it. The value may lack axes.
void replaceResult(mlir::Operation *op, mlir::Value value);

} // namespace nautilus::tiling

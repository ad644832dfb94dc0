#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nautilus::tile {

struct Axis {
  mlir::StringAttr name;
  int64_t extent = 0;
  bool operator==(const Axis &) const = default;
};
inline llvm::hash_code hash_value(Axis axis) { return llvm::hash_combine(axis.name, axis.extent); }

using Axes = llvm::SmallVector<Axis, 4>;

} // namespace nautilus::tile

#include "nautilus/Dialect/Tile/Dialect.dialect-decls.inc"
#define GET_TYPEDEF_CLASSES
#include "nautilus/Dialect/Tile/Dialect.typedef-decls.inc"
#define GET_OP_CLASSES
#include "nautilus/Dialect/Tile/Ops.op-decls.inc"

namespace nautilus::tile {

/// None for a scalar.
llvm::ArrayRef<Axis> axesOf(mlir::Type type);
inline llvm::ArrayRef<Axis> axesOf(mlir::Value value) { return axesOf(value.getType()); }
mlir::Type elementTypeOf(mlir::Type type);
inline mlir::Type elementTypeOf(mlir::Value value) { return elementTypeOf(value.getType()); }

/// A tile over these axes, in any order and with repeats; with none, the scalar type.
mlir::Type tileOf(llvm::ArrayRef<Axis> axes, mlir::Type elementType);

/// Every axis of any of the values, sorted by name.
Axes allAxesOf(mlir::ValueRange values);
std::optional<Axis> findAxis(llvm::ArrayRef<Axis> axes, mlir::StringAttr name);

} // namespace nautilus::tile

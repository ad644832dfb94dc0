// The language's functions as `arith` and `llvm` operations on scalars or vectors, with no call to a library.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

#include "mlir/IR/Builders.h"

namespace nautilus {

/// How a back end holds an element: 8-bit floats and ui8 as i8, any other as itself.
mlir::Type registerTypeOf(Element element, mlir::MLIRContext *context);

/// What `tile.map` means. The inputs are all scalars, or vectors of one shape.
mlir::Value emitFunction(mlir::ImplicitLocOpBuilder &builder, Kind function, mlir::ValueRange inputs);

/// What `tile.cast` means, between register types.
mlir::Value emitCast(mlir::ImplicitLocOpBuilder &builder, mlir::Value input, Element from, Element to);

} // namespace nautilus

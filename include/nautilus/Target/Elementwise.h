// The language's functions as `arith` and `llvm` operations on scalars or vectors, with no call to a library.
//
// Nothing branches. For every f32 or f64 argument, subnormal or huge, the error in units of the last place is
// at most 1.5 for exp, exp2, log, log1p, erf and pow, 2 for log2 and rsqrt, and 3 for expm1, tanh, sin and
// cos. The other functions and all casts are correctly rounded. Infinities, zeros and NaN behave as in C.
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

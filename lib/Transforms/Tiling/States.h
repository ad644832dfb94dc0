// What the passes over a loop's states share.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus::tiling {

Expr previousOf(Expr state);

/// Whether `expr`, which may be null, reads the state or its previous value.
bool readsState(Expr expr, Expr state);

/// Whether this is a real maximum or minimum with no repair.
bool isPlainExtreme(StateOp state);

/// The x of `where(x == infinity, 0, x)`, for either infinity; null for anything else.
Expr guardedValueOf(Expr expr);

/// Replaces each expression of the operation, and of those inside it.
void rewriteExprs(mlir::Operation *root, llvm::function_ref<Expr(Expr)> rewrite);

} // namespace nautilus::tiling

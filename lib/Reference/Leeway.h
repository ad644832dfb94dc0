// Where a correct kernel may differ from the spec as written by more than a rounding error.
#pragma once

#include "nautilus/Reference/Reference.h"

namespace nautilus::reference {

/// The definitions that a computed real reaches through a step.
llvm::DenseSet<Expr> discontinuousTensors(SpecOp spec);

/// Rewrites definitions, in order, so that a masked term stays 0 or -inf whatever NaN it meets.
class MaskedTermSkipper {
public:
  Expr rewrite(Expr tensor, Expr value);

private:
  /// The nodes and tensors that a `where` may have set to 0 or -inf.
  llvm::DenseSet<Expr> maskable;
};

} // namespace nautilus::reference

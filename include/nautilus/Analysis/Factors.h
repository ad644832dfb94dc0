// Real expressions seen as products.
#pragma once

#include "nautilus/Analysis/FusedKernel.h"

namespace nautilus::fusion {

/// `where(mask, value, 0)`, or `where(mask, 1 / value, 0)`. A mask may be widened to cover other factors, as
/// a masked term may be skipped whole; it may never be taken off a factor, which could be NaN.
struct Factor {
  Expr value, mask;
  bool divides = false;

  bool isMasked() const { return !mask.isConstant(); }
  bool dependsOnAny(llvm::ArrayRef<Expr> indices) const {
    return fusion::dependsOnAny(value, indices) || fusion::dependsOnAny(mask, indices);
  }
};
using Factors = llvm::SmallVector<Factor>;

Factor factorOf(Expr value);

/// Opens products, quotients, negations, small powers and selections against 0. `look` sees each part first,
/// and gives what to open in its place, or null to keep it whole.
Factors factorsOf(Expr expr, llvm::function_ref<Expr(Expr)> look = nullptr);

/// The product of some factors under all their masks; 1 for none.
Expr productOf(llvm::ArrayRef<Factor> factors, mlir::MLIRContext *context);
/// The same with each mask over its own factors alone, so that `factorsOf` gives them back.
Expr maskedProductOf(llvm::ArrayRef<Factor> factors, mlir::MLIRContext *context);
/// `value` times the factors, which are multiplied together first.
Expr scaledBy(Expr value, llvm::ArrayRef<Factor> factors);

/// The two operands of a matrix product: only `left` varies along `row`, and only `right` along `column`.
struct Sides {
  Factors left, right;
  Expr row, column;
};

/// Parts the factors of a sum over `binders`, if it is a matrix product.
std::optional<Sides> sidesOf(llvm::ArrayRef<Factor> factors, llvm::ArrayRef<Expr> binders,
                             const Variation &variation, ProgramOp program);

/// Visits the real sums of a loop, its states and those nested in them, with their indices and terms.
void forEachSum(const Loop &loop, llvm::function_ref<void(llvm::ArrayRef<Expr>, Expr)> visit);

/// A cast that is only leave to round. One that must be carried out is the operand of an Exact.
inline bool isOptionalCast(Expr expr) {
  return expr.is(Kind::Cast) && (expr.element() == Element::F16 || expr.element() == Element::BF16);
}

/// Drops the optional casts that `unwanted` picks.
Expr dropCasts(Expr root, llvm::function_ref<bool(Expr)> unwanted);

/// Whether a factor may be near the end of its type's range though the inputs are moderate, as an exponential
/// may. A sum of such terms can overflow without the factors that balance them.
bool mayBeHuge(const Factor &factor, const Kernel &kernel);

/// A sum's body as `outer * term`, where the outer factors do not vary along the sum.
struct Hoisted {
  Factors outer;
  Expr term;
};

/// Takes out of a real sum the factors that leave the rest as safe as the whole.
Hoisted hoistFactors(Expr body, llvm::ArrayRef<Expr> binders, const Kernel &kernel, ProgramOp program);

} // namespace nautilus::fusion

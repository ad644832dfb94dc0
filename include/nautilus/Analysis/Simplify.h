// Builders that fold. They keep an expression's domain and its value, NaN and infinities included, so real
// arithmetic is not regrouped. They take each index to be inside its bound: `less(i, i.bound())` is true.
#pragma once

#include "nautilus/Analysis/LinearForm.h"

namespace nautilus {

/// Folds the outermost node, whose operands are folded already.
Expr foldNode(Expr node);
/// Folds every node. Integer sums become linear forms; floordiv, mod and comparisons fold by their ranges.
Expr simplify(Expr root);

inline Expr fold(Kind kind, llvm::ArrayRef<Expr> operands) { return foldNode(Expr::apply(kind, operands)); }

/// The same value in a domain that is at least as high.
Expr promote(Expr expr, Domain domain);

inline Expr integerLike(Expr other, int64_t value) { return Expr::integer(other.getContext(), value); }
inline Expr realLike(Expr other, double value) { return Expr::real(other.getContext(), value); }

inline Expr operator+(Expr a, Expr b) { return fold(Kind::Add, {a, b}); }
inline Expr operator-(Expr a, Expr b) { return fold(Kind::Sub, {a, b}); }
inline Expr operator*(Expr a, Expr b) { return fold(Kind::Mul, {a, b}); }
inline Expr operator/(Expr a, Expr b) { return fold(Kind::Div, {a, b}); }
inline Expr operator-(Expr a) { return fold(Kind::Neg, a); }
inline Expr operator+(Expr a, int64_t b) { return a + integerLike(a, b); }
inline Expr operator-(Expr a, int64_t b) { return a - integerLike(a, b); }
inline Expr operator*(Expr a, int64_t b) { return a * integerLike(a, b); }

inline Expr floorDiv(Expr a, Expr b) { return fold(Kind::FloorDiv, {a, b}); }
inline Expr floorDiv(Expr a, int64_t b) { return floorDiv(a, integerLike(a, b)); }
/// For b > 0.
inline Expr ceilDiv(Expr a, int64_t b) { return floorDiv(a + (b - 1), b); }
inline Expr modulo(Expr a, Expr b) { return fold(Kind::Mod, {a, b}); }
inline Expr modulo(Expr a, int64_t b) { return modulo(a, integerLike(a, b)); }
inline Expr minimum(Expr a, Expr b) { return fold(Kind::Min, {a, b}); }
inline Expr maximum(Expr a, Expr b) { return fold(Kind::Max, {a, b}); }

inline Expr less(Expr a, Expr b) { return fold(Kind::Less, {a, b}); }
inline Expr lessEqual(Expr a, Expr b) { return fold(Kind::LessEqual, {a, b}); }
inline Expr equalTo(Expr a, Expr b) { return fold(Kind::Equal, {a, b}); }
inline Expr both(Expr a, Expr b) { return fold(Kind::And, {a, b}); }
inline Expr either(Expr a, Expr b) { return fold(Kind::Or, {a, b}); }
inline Expr negation(Expr a) { return fold(Kind::Not, a); }
inline Expr where(Expr condition, Expr a, Expr b) { return fold(Kind::Where, {condition, a, b}); }

/// The operands of a tree of Ands.
llvm::SmallVector<Expr> conjunctsOf(Expr condition);

/// Whether a Read's subscripts are inside its tensor, leaving out what is provable.
Expr insideCondition(Expr read);

/// The value of a reduction over no elements.
Expr identityOf(Kind reduction, Domain domain, mlir::MLIRContext *context);
/// The element-wise function that joins two partial results of a reduction: Add for Sum.
Kind combinerOf(Kind reduction);

/// An element-wise function of reals, other than a cast, in double precision. Conditions are 0 and 1.
double evaluateReal(Kind kind, llvm::ArrayRef<double> operands);

} // namespace nautilus

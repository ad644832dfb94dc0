#include "nautilus/Analysis/Radix.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Spec/Language.h"

namespace nautilus {
namespace {

constexpr int64_t kLargestCoefficient = 1 << 16;
constexpr uint32_t kLargestPosition = 256;

/// Whether it counts elements, and so cannot wrap: sizes and small constants, and indices that are added up
/// but never multiplied together.
bool isPosition(Expr expr) {
  if (expr.treeSize() > kLargestPosition)
    return false;
  if (std::optional<int64_t> value = expr.asInteger())
    return *value >= 0 && *value <= kLargestCoefficient;
  if (expr.is(Kind::Index) || expr.is(Kind::Size))
    return true;
  if (!llvm::is_contained({Kind::Add, Kind::Mul, Kind::FloorDiv, Kind::Mod}, expr.kind()))
    return false;
  if (expr.is(Kind::Mul) && !expr.operand(0).freeIndices().empty() && !expr.operand(1).freeIndices().empty())
    return false;
  return llvm::all_of(expr.operands(), isPosition);
}

struct Monomial {
  int64_t coefficient = 1;
  llvm::SmallVector<Expr, 4> factors;

  /// False if the coefficient grows large.
  bool multiply(Expr expr) {
    if (expr.is(Kind::Mul))
      return multiply(expr.operand(0)) && multiply(expr.operand(1));
    if (std::optional<int64_t> value = expr.asInteger())
      return !llvm::MulOverflow(coefficient, *value, coefficient) && coefficient > 0 &&
             coefficient <= kLargestCoefficient;
    factors.push_back(expr);
    return true;
  }

  Expr toExpr(Expr like) const {
    Expr product = integerLike(like, 1);
    for (Expr factor : factors)
      product = product * factor;
    return product * coefficient;
  }
};

} // namespace

Expr exactQuotientOf(Expr expr, Expr divisor) {
  Monomial whole, part;
  if (!whole.multiply(expr) || !part.multiply(divisor) || whole.coefficient % part.coefficient)
    return {};
  whole.coefficient /= part.coefficient;
  for (Expr factor : part.factors) {
    Expr *same = llvm::find_if(whole.factors, [&](Expr other) { return isSameSize(factor, other); });
    if (same == whole.factors.end())
      return {};
    whole.factors.erase(same);
  }
  return whole.toExpr(expr);
}

static bool isRadix(Expr radix) { return radix.freeIndices().empty() && isPosition(radix); }

std::optional<Digits> digitsOf(Expr position, Expr radix) {
  if (!isRadix(radix) || !isPosition(position))
    return std::nullopt;
  LinearForm form = linearFormOf(position);
  Digits digits{integerLike(position, 0), integerLike(position, form.constant)};
  for (auto [atom, coefficient] : form.terms)
    if (Expr quotient = exactQuotientOf(atom * coefficient, radix))
      digits.high = digits.high + quotient;
    else
      digits.low = digits.low + atom * coefficient;
  if (digits.high.asInteger() == 0 || !isProvablyInside(digits.low, radix))
    return std::nullopt;
  return digits;
}

bool isPositiveAt(Expr position, Expr radix) {
  return isRadix(radix) && llvm::any_of(position.freeIndices(), [&](Expr index) {
           return static_cast<bool>(exactQuotientOf(index.bound(), radix));
         });
}

bool isInsideByDigits(Expr position, Expr extent) {
  if (!isRadix(extent) || !isPosition(position))
    return false;
  if (position.is(Kind::Index))
    return isSameSize(position.bound(), extent);
  if (position.is(Kind::Mod))
    return isSameSize(position.operand(1), extent) && isPositiveAt(position.operand(0), extent);
  if (position.is(Kind::FloorDiv))
    return isRadix(position.operand(1)) &&
           isProvablyInside(position.operand(0), extent * position.operand(1));
  for (auto [atom, coefficient] : linearFormOf(position).terms) {
    Monomial stride;
    if (!atom.is(Kind::Mul) || !stride.multiply(atom * coefficient))
      continue;
    llvm::erase_if(stride.factors, [](Expr factor) { return !factor.freeIndices().empty(); });
    Expr radix = stride.toExpr(position), count = exactQuotientOf(extent, radix);
    if (std::optional<Digits> digits =
            count && !radix.isConstant() ? digitsOf(position, radix) : std::nullopt;
        digits && isProvablyInside(digits->high, count))
      return true;
  }
  return false;
}

} // namespace nautilus

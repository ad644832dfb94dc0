// Positions such as `b * S + s`, which a reshape makes, where the radix S is known only at run time. Constant
// radices need none of this, as they are linear forms.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus {

struct Digits {
  Expr high, low;
};

/// `position` as `high * radix + low`, if `low` is provably inside the radix.
std::optional<Digits> digitsOf(Expr position, Expr radix);

/// Whether the radix is above 0 wherever `position` is evaluated, as it divides the bound of an index there.
bool isPositiveAt(Expr position, Expr radix);

/// Whether 0 <= position < extent, digit by digit.
bool isInsideByDigits(Expr position, Expr extent);

/// `expr` over `divisor`, if it is a product that has each of the divisor's factors.
Expr exactQuotientOf(Expr expr, Expr divisor);

} // namespace nautilus

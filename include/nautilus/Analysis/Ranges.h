// What can be proved of integer expressions, given that each index is inside its bound. None of it holds in
// the tail of a tile that overhangs an index.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus {

/// No size or index, nor a product with a size, is larger: memory could not hold it, nor a loop count it.
inline constexpr int64_t kLargestSize = int64_t{1} << 46;

/// Both ends are included. Arithmetic that may wrap has the whole range.
struct Interval {
  int64_t low = INT64_MIN, high = INT64_MAX;

  bool isWhole() const { return low == INT64_MIN && high == INT64_MAX; }
  bool within(Interval other) const { return other.low <= low && high <= other.high; }
};

/// The values of an integer or i1 type.
Interval rangeOf(Element element);
/// The values of an integer expression or a condition.
Interval rangeOf(Expr integer);

/// These compare symbolically, so `j floordiv 16 < M` is proved for `j < M * 16`. False means unknown.
bool isProvablyLessEqual(Expr a, Expr b);
bool isProvablyLess(Expr a, Expr b);
bool isProvablyNonNegative(Expr integer);
/// Whether 0 <= subscript < dimension.
bool isProvablyInside(Expr subscript, Expr dimension);

} // namespace nautilus

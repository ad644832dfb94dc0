// What a condition does over a whole tile, as scalar expressions that a kernel evaluates once for it.
//
// Take `start[i] <= j and j <= i`, with i from i0 to i0 + 127 and j from j0 to j0 + 63. Then
//
//   it holds throughout if   max(start[i0 ...]) <= j0 and j0 + 63 <= i0,
//   it can hold only for     min(start[i0 ...]) <= j < i0 + 128.
//
// Every answer errs on the safe side, also where the condition's own arithmetic wraps.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus {

/// The points `first` to `first + extent - 1` of an index.
struct IndexTile {
  Expr index, first;
  int64_t extent = 1;
  /// Nothing is reduced along a row index, so its points beyond the bound do not matter.
  bool isRow = false;
};

/// Data that varies along rows is scanned by a reduction over an index with this suffix, one tile long.
inline constexpr llvm::StringLiteral kScanSuffix = ".bound";

/// A scalar condition under which `condition` has the value `truth` at every point of the tiles.
Expr holdsThroughout(Expr condition, bool truth, llvm::ArrayRef<IndexTile> tiles);

/// From `begin` up to, but without, `end`. Neither is near overflow.
struct IndexRange {
  Expr begin, end;
};

/// A range of `index` outside which `condition` is false throughout the tiles. An index that has no tile
/// takes all its values.
IndexRange liveRange(Expr condition, Expr index, llvm::ArrayRef<IndexTile> tiles);

/// The value that `expr` is known to have where `inside`, which is `index < limit`, fails. It may be NaN
/// instead only if a value that is free of the index is NaN, which then spoils the points inside as well.
std::optional<double> valueBeyond(Expr expr, Expr inside);

/// Whether an integer expression is a multiple of a positive `factor`. False means unknown.
bool isMultipleOf(Expr integer, int64_t factor);

} // namespace nautilus

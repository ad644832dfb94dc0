// The longhand of ragged batches, where segment b runs from offsets[b] to below offsets[b + 1].
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus::syntax {

/// The number of the segment that holds a position.
Expr segmentOf(Expr offsets, Expr position);

/// `first` is a read of the offsets, whose last subscript numbers the segment.
Expr isInSegment(Expr index, Expr first);

/// The reduction or scan of that name, over only the points that are `inside`.
Expr reduceInside(llvm::StringRef name, llvm::ArrayRef<Expr> indices, Expr body, Expr inside);

} // namespace nautilus::syntax

// A rough model of what definitions cost, in scalar operations at the typical sizes.
#pragma once

#include "nautilus/Analysis/Definitions.h"

namespace nautilus::fusion {

inline constexpr double kCostOfRead = 4;

/// A device's speeds, as multiples of one scalar operation.
struct Rates {
  explicit Rates(ProgramOp program);

  double multiplyAdd, byte, launch;
  /// The usual side of a product's tile.
  double tile = 128;
};

struct Cost {
  /// Its number of elements.
  double size = 0;
  /// Its own operations, and those of computing it once with what it would inline.
  double ownWork = 0, work = 0;
  bool isMatrixProduct = false;
  /// Whether it is a reduction, or an element-wise function of one that is no smaller.
  bool carriesReduction = false, carriesMatrixProduct = false, carriesArgument = false;
  /// The size of the largest reduction that it inlines at the top, and of the largest inside one of those.
  double largestReduction = 0, largestNested = 0;
  /// The most points that one of those at the top runs over.
  double longestLoop = 0;
  /// The positions of the indices along which the reductions that it inlines vary.
  llvm::SmallVector<bool> varies;
};

/// The cost of each definition, given that those in `stored` are read from memory.
llvm::DenseMap<Expr, Cost> costsOf(const Definitions &definitions, const llvm::DenseSet<Expr> &stored,
                                   ProgramOp program);

} // namespace nautilus::fusion

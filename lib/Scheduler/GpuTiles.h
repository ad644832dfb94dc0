#pragma once

#include "nautilus/Analysis/KernelShape.h"
#include "nautilus/Device/Device.h"

namespace nautilus {

/// The extent of each index's tile; 1 where it has none.
struct TileSizes {
  llvm::MapVector<Expr, int64_t> extents;
  /// The index along the products' rows, if they run on the matrix units.
  Expr rows;
  /// With products there, the share of a thread's registers that is thought to be taken.
  double load = 0;

  int64_t of(Expr index) const { return std::max<int64_t>(1, extents.lookup(index)); }
  int64_t countOf(Expr index, const KernelShape &shape) const {
    return llvm::divideCeil(shape.lengths.lookup(index), of(index));
  }

  template <typename Indices>
  double volumeOf(const Indices &indices) const {
    double volume = 1;
    for (Expr index : indices)
      volume *= double(of(index));
    return volume;
  }

  /// How many tiles these indices make together.
  template <typename Indices>
  double tilesOver(const Indices &indices, const KernelShape &shape) const {
    double count = 1;
    for (Expr index : indices)
      count *= double(countOf(index, shape));
    return count;
  }
};

/// The tiles with the least predicted time among those that put every product on the matrix units and fit the
/// device within that load; nothing if there are none.
std::optional<TileSizes> bestMatrixTiles(const KernelShape &shape, const Device &device, double load);

} // namespace nautilus

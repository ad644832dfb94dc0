#pragma once

#include "nautilus/Dialect/Tile/Ops.h"

#include <cmath>

namespace nautilus {

/// The integers of one task at the typical sizes, with each loop on its first trip. They are intervals, since
/// some are tiles and some come from data.
class TaskTrace {
public:
  TaskTrace(tile::KernelOp kernel, int64_t task);

  double tripsOf(mlir::scf::ForOp loop);
  double leastOf(mlir::Value value) { return valueOf(value).low; }
  /// Equal in two tasks if they start on the same box.
  llvm::hash_code originOf(mlir::ValueRange offsets);

private:
  struct Interval {
    double low = -INFINITY, high = INFINITY;
    bool isPoint() const { return low == high; }
  };

  Interval valueOf(mlir::Value value);
  Interval compute(mlir::Value value);
  Interval apply(tile::MapOp map);

  ProgramOp program;
  int64_t task;
  llvm::DenseMap<mlir::Value, Interval> known;
};

} // namespace nautilus

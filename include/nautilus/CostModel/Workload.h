// What a scheduled program does at its typical sizes, as counts. Both cost models read this, and not the IR.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include <vector>

namespace nautilus {

using TileExtents = llvm::SmallVector<int64_t, 4>;

double pointsIn(llvm::ArrayRef<int64_t> extents);

/// Each `runs` is how often the average task does the thing.
struct KernelWork {
  /// How often it is launched. All else is of one launch.
  double steps = 1;
  struct Product {
    double runs = 0;
    /// The axes of one factor alone, and of both and the result. On matrix units, `left` has the rows.
    TileExtents left, right, batch;
    int64_t depth = 1, factorBytes = 4;
    bool onMatrixUnits = false, leftIsShared = false;
    /// The outermost loops that have ended before it. Those of one phase hold registers together.
    int phase = 0;
  };
  struct Pointwise {
    double runs = 0;
    TileExtents extents;
    bool isTranscendental = false;
    /// Its result must exist whole, since a loop carries it or several read it.
    bool isKept = false;
  };
  struct Reduction {
    double runs = 0;
    TileExtents kept, reduced;
  };
  struct Access {
    double runs = 0, bytes = 0, tensorBytes = 0;
    /// Of each stretch that is contiguous in memory, and from one such to the next.
    double runBytes = 0, strideBytes = 0;
    /// The share of distinct boxes among those of as many consecutive tasks as the device has processors.
    double distinct = 1;
    int64_t elementBytes = 4;
    bool isStore = false, isGather = false, isInLoop = false, feedsMatrixUnits = false;
    /// The share of boxes that reach past the tensor's end.
    double overhanging = 0;
  };
  /// A GPU's; see RolesAttr.
  struct Roles {
    int64_t warps = 1, slots = 1, cluster = 1;
    bool producer = false, overlap = false, stagger = false, persistent = false;
  };

  double tasks = 0;
  /// Loop trips in the average task, and in the longest.
  double trips = 0, mostTrips = 0;
  double scalarOperations = 0;
  /// Of the tiles that must exist whole: carried by loops, made by products, or read twice. Then the loaded.
  double keptBytes = 0, loadedBytes = 0;
  /// Of each axis, by name.
  TileExtents extents;
  std::vector<Product> products;
  std::vector<Pointwise> pointwise;
  std::vector<Reduction> reductions;
  std::vector<Access> accesses;
  Roles roles;
};

using Workload = std::vector<KernelWork>;

/// The program holds `tile.kernel`s, and on a GPU their roles. A loop whose bounds come from data is taken to
/// run as far as it can.
Workload countWork(ProgramOp program);

} // namespace nautilus

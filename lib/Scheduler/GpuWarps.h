// How a block shares out products that each warp issues for itself. The tiles and the roles are both chosen
// by this.
#pragma once

#include "nautilus/Device/Device.h"

namespace nautilus {

/// What a kernel's products ask of a block.
struct ProductDemand {
  int64_t rows = 0;
  /// Registers that the accumulators and the left factors take for each row.
  int64_t wordsEachRow = 0;
  /// Shared memory: for factors that last the task, for one slot of the others, and for sums across warps.
  int64_t onceBytes = 0, slotBytes = 0, reserveBytes = 0;
  /// Whether one product's result is another's factor.
  bool chained = false;
};

struct WarpPlan {
  int64_t warps = 0, slots = 0;
  /// Estimates: of each thread's registers, and of the blocks that fit a processor together.
  int64_t registers = 0, residentBlocks = 0;
  int64_t sharedBytes = 0;
};

WarpPlan planWarps(const ProductDemand &demand, const GpuFacts &gpu);

} // namespace nautilus

#include "GpuWarps.h"

#include "nautilus/Dialect/Simt/Ops.h"

namespace nautilus {

static int64_t registersWith(int64_t warps, const ProductDemand &demand, const GpuFacts &gpu) {
  // Addresses, counters and fragments on their way in; and what is kept for each row between products.
  constexpr int64_t kBesideTiles = 44, kForEachRowBlock = 8;
  int64_t inFlight = gpu.asyncCopies ? 0 : demand.slotBytes / 4;
  return (demand.rows * demand.wordsEachRow + inFlight) / (warps * gpu.warpLanes) + kBesideTiles +
         kForEachRowBlock * demand.rows / (warps * simt::kWarpRows);
}

WarpPlan planWarps(const ProductDemand &demand, const GpuFacts &gpu) {
  // Every warp reads all of a right factor, so the fewer the better.
  WarpPlan plan{.warps = simt::kGroupWarps};
  if (registersWith(plan.warps, demand, gpu) > gpu.registersPerThread &&
      demand.rows % (2 * simt::kGroupRows) == 0)
    plan.warps *= 2;
  plan.registers = registersWith(plan.warps, demand, gpu);
  int64_t blocks = std::clamp<int64_t>(gpu.registers / (plan.warps * gpu.warpLanes * plan.registers), 1, 2);

  // Chained products hide each other's copies with one slot each. A copy through registers lands within its
  // trip, so it has no use for a third.
  int64_t least = demand.chained ? 1 : 2, most = demand.chained || !gpu.asyncCopies ? 2 : 4;
  auto slotsWithin = [&](int64_t bytes) {
    return demand.slotBytes ? std::min(most, (bytes - demand.onceBytes) / demand.slotBytes) : least;
  };
  int64_t room = gpu.sharedBytes - demand.reserveBytes;
  plan.slots = slotsWithin(std::min(room, gpu.sharedBytesOfProcessor / blocks));
  if (plan.slots < least)
    plan.slots = std::max<int64_t>(1, slotsWithin(room));
  plan.sharedBytes = demand.onceBytes + plan.slots * demand.slotBytes;
  plan.residentBlocks = std::clamp<int64_t>(gpu.sharedBytesOfProcessor / plan.sharedBytes, 1, blocks);
  return plan;
}

} // namespace nautilus

#include "Machine/Warp.h"

#include "Machine/Cluster.h"
#include "Ptx/Decoder.h"

namespace nautilus::emulator {

/// What a register holds before its first write: a NaN as f32, f16 or bf16, and no address.
constexpr uint32_t poison = 0x7ff57ff5;

Warp::Warp(Cluster &cluster, Block &block, unsigned index, unsigned id)
    : cluster(cluster), block(block), index(index), id(id), slots(cluster.kernel.slots),
      local(size_t(cluster.kernel.localBytes) * warpSize) {
  for (Slot &slot : slots)
    std::ranges::fill(slot.words, poison);
  for (const Kernel::Constant &constant : cluster.kernel.constants)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      set(constant.where, lane, constant.bits);
  for (const Kernel::SpecialUse &use : cluster.kernel.specials)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      set(use.where, lane, special(use.which, use.axis, lane));
}

uint32_t Warp::special(Special which, unsigned axis, unsigned lane) const {
  const Launch &launch = cluster.launch;
  switch (which) {
  case Special::Thread:
    return coordinates(index * warpSize + lane, launch.block)[axis];
  case Special::BlockSize:
    return launch.block[axis];
  case Special::Block:
    return block.position[axis];
  case Special::GridSize:
    return launch.grid[axis];
  case Special::Cluster:
    return block.position[axis] / launch.cluster[axis];
  case Special::BlockInCluster:
    return coordinates(block.rank, launch.cluster)[axis];
  case Special::ClusterSize:
    return launch.cluster[axis];
  case Special::ClusterCount:
    return launch.grid[axis] / launch.cluster[axis];
  case Special::Rank:
    return block.rank;
  case Special::RankCount:
    return syntax::volume(launch.cluster);
  case Special::Lane:
    return lane;
  case Special::WarpIndex:
    return index;
  case Special::LanesBelow:
    return (1u << lane) - 1;
  case Special::DynamicSharedBytes:
    return launch.sharedBytes;
  }
  return 0;
}

void Warp::start() {
  for (const Kernel::SpecialUse &use : cluster.kernel.specials)
    if (use.which == Special::Block || use.which == Special::Cluster)
      std::fill_n(lanes<uint32_t>(use.where), warpSize, special(use.which, use.axis, 0));
  const uint64_t threads = syntax::volume(cluster.launch.block) - uint64_t(index) * warpSize;
  active = live = threads >= warpSize ? allLanes : (1u << threads) - 1;
  pc = 0;
  localWritten.assign(local.size(), 0);
  clock.clear();
  fenced.clear();
  tick();
  if (cluster.kernel.usesWarpGroups)
    products = {std::vector<ProductQueue::Use>(slots.size())};
  bulk = {};
  copies = {};
  registerLimit = cluster.registersAtLaunch;
  clusterArrivals = clusterWaits = 0;
  timesOut = false;
  blockedAt = 0;
}

/// Merges the paths that have met, and makes the earliest that is not blocked the active one.
bool Warp::choosePath(Mask &blocked) {
  const Instruction *code = cluster.kernel.code.data();
  auto absorb = [&] {
    std::erase_if(parked, [&](Path path) {
      if (path.pc != pc)
        return false;
      active |= path.lanes;
      blocked &= ~active;
      return true;
    });
  };
  if (active)
    absorb();
  Path *best = nullptr;
  for (Path &path : parked)
    if (!(path.lanes & blocked) && (!best || code[path.pc].rank < code[best->pc].rank))
      best = &path;
  const bool canRun = active && !(active & blocked);
  if (!best || (canRun && code[pc].rank < code[best->pc].rank))
    return canRun;
  std::swap(pc, best->pc);
  std::swap(active, best->lanes);
  std::erase_if(parked, [](Path path) { return !path.lanes; });
  absorb();
  return true;
}

bool Warp::run(int64_t &budget) {
  const Instruction *code = cluster.kernel.code.data();
  uint64_t *executions = cluster.executions.data();
  Mask blocked = 0;
  awaited = nullptr;
  for (; budget > 0; --budget) {
    const Instruction &instruction = code[pc];
    Step step = Step::Next;
    if (const Mask mask = active & predicate(instruction.guard)) {
      if (!instruction.touches.empty())
        products.touch(instruction);
      step = instruction.execute(*this, instruction, mask);
    }
    executions[&instruction - code] += step != Step::Blocked;
    if (step == Step::Next)
      ++pc;
    if (step == Step::Next && parked.empty())
      continue;
    if (!live)
      return true;
    if (step == Step::Blocked)
      blocked |= active;
    else if (instruction.execute == leave)
      blocked = 0; // Others may have been waiting for the lanes that left.
    if ((blocked || !parked.empty()) && !choosePath(blocked))
      return false;
  }
  return true;
}

uint64_t Warp::uniform(Register where, Mask mask, const char *what) {
  const uint64_t value = get(where, *Lanes{mask});
  for (unsigned lane : Lanes{mask})
    if (get(where, lane) != value)
      violate("%s differs between the lanes of a warp", what);
  return value;
}

bool Warp::gather(Mask members, Mask mask) {
  if (mask & ~members)
    violate("lanes 0x%08x execute this instruction, but are not in its member mask 0x%08x", mask & ~members,
            members);
  if (members & active & ~mask)
    violate("lanes 0x%08x are predicated off, but must execute this instruction with the others",
            members & active & ~mask);
  waitingFor = "for the warp's other lanes";
  return !(members & live & ~active);
}

void ProductQueue::touch(const Instruction &instruction) {
  if (instruction.renames) {
    uses[instruction.d.slot] = uses[instruction.a.slot];
    return;
  }
  for (Touch touch : instruction.touches) {
    Use &use = uses[touch.slot];
    if (use.group > complete && (use.accumulates || touch.writes))
      violate(
          "register in use: this %s %s of the wgmma at PTX line %u, which no wgmma.wait_group has covered",
          touch.writes ? "writes" : "reads", use.accumulates ? "an accumulator" : "operand A",
          use.productLine);
    if (touch.writes || use.accumulates) {
      use.fences = fences;
      use.touchLine = instruction.line;
    }
  }
}

void ProductQueue::claim(Register where, bool accumulates, uint32_t line) {
  Use &use = uses[where.slot];
  if (!fences)
    violate("missing wgmma.fence before the warp's first wgmma");
  if (use.fences == fences)
    violate("missing wgmma.fence between PTX line %u, which touches a register of this wgmma, and here",
            use.touchLine);
  if (use.group > complete && use.accumulates != accumulates)
    violate("register in use: the wgmma at PTX line %u, which no wgmma.wait_group has covered, has it as %s",
            use.productLine, use.accumulates ? "an accumulator" : "operand A");
  use.group = latest = committed + 1;
  use.productLine = latestLine = line;
  use.accumulates = accumulates;
}

} // namespace nautilus::emulator

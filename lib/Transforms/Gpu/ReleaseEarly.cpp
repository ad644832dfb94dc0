// A slot that a whole loop reads is released behind the loop. Pipelining puts the last trip's late work there
// too, inside a branch. Releasing before that work lets the next task's copy start sooner.
#include "Support.h"

#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

/// The last operation of the block during which a product may read the slot; null if there is none.
static Operation *lastReaderIn(Block &block, Value slot) {
  Operation *last = nullptr;
  for (Operation *user : slot.getUsers()) {
    if (!isa<simt::ProductOp>(user) || !block.findAncestorOpInBlock(*user))
      continue;
    // A product that no wait of its own block returns may run on to the end.
    Operation *wait = *user->user_begin();
    while (isa<simt::ProductOp>(wait))
      wait = *wait->user_begin();
    Operation *end = isa<simt::WaitOp>(wait) ? block.findAncestorOpInBlock(*wait) : &block.back();
    last = !last || last->isBeforeInBlock(end) ? end : last;
  }
  return last;
}

static void moveIntoBranches(simt::ReleaseOp release) {
  auto branch = dyn_cast_or_null<scf::IfOp>(lastReaderIn(*release->getBlock(), release.getSlot()));
  if (!branch || !branch.elseBlock())
    return;
  for (Block *side : {branch.thenBlock(), branch.elseBlock()}) {
    Operation *last = lastReaderIn(*side, release.getSlot());
    OpBuilder(last ? last->getNextNode() : &side->front()).clone(*release);
  }
  release.erase();
}

LogicalResult releaseEarly(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr) {
    for (auto role : kernel.getOps<simt::RoleOp>())
      for (auto release : llvm::make_early_inc_range(role.getOps<simt::ReleaseOp>()))
        moveIntoBranches(release);
    return success();
  });
}

} // namespace nautilus

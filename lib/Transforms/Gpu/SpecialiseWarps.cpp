#include "Support.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

static bool fillsChannel(Operation *op) {
  return op->walk([](simt::PutOp) { return WalkResult::interrupt(); }).wasInterrupted() ||
         isa<simt::CopyOp>(op);
}

/// Copies the block's copies and their slice. Loops around them lose what they carry.
static void cloneForProducer(Block &block, const DenseSet<Operation *> &slice, OpBuilder &builder,
                             IRMapping &clones) {
  for (Operation &op : block) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && fillsChannel(loop)) {
      auto bare = scf::ForOp::create(builder, loop.getLoc(), clones.lookup(loop.getLowerBound()),
                                     clones.lookup(loop.getUpperBound()), clones.lookup(loop.getStep()));
      clones.map(loop.getInductionVar(), bare.getInductionVar());
      OpBuilder inside = OpBuilder::atBlockBegin(bare.getBody());
      cloneForProducer(*loop.getBody(), slice, inside, clones);
    } else if (slice.contains(&op) || fillsChannel(&op)) {
      builder.clone(op, clones);
    }
  }
}

static LogicalResult specialise(tile::KernelOp kernel, RolesAttr roles) {
  DenseSet<Operation *> slice;
  SmallVector<Operation *> moved;
  WalkResult walked = kernel.walk([&](simt::CopyOp copy) {
    moved.push_back(copy);
    return WalkResult(addControlSlice(copy, copy.getOffsets(), {}, slice));
  });
  if (walked.wasInterrupted())
    return kernel.emitError("a copy's place depends on what the kernel computes");
  if (moved.empty())
    return success();
  kernel.walk([&](simt::PutOp put) { moved.push_back(put); });

  Block *body = kernel.getBody();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), body);
  auto producer = simt::RoleOp::create(builder, true), consumer = simt::RoleOp::create(builder, false);
  Block &work = consumer.getRegion().emplaceBlock();
  work.getOperations().splice(work.end(), body->getOperations(), std::next(consumer->getIterator()),
                              body->end());

  builder.createBlock(&producer.getRegion());
  IRMapping clones;
  clones.map(body->getArguments(), body->getArguments());
  cloneForProducer(work, slice, builder, clones);
  for (Operation *op : moved)
    op->erase();
  eraseDeadOperations(consumer);
  explain(kernel) << "roles: a producer and " << roles.getWarps() / simt::kGroupWarps << " consumer groups"
                  << (roles.getPersistent() ? ", persistent" : "");
  return success();
}

LogicalResult specialiseWarps(ProgramOp program) { return forEachKernel(program, specialise); }

} // namespace nautilus

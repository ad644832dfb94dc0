// Where no producer can, the computing threads fill their own rings. A loop's stages form batches, which are
// started in the order in which products need them. Each collection frees the batch that was read last, and
// the threads start at once to fill it again. With one slot for each of two factors a and b:
//
//     start a(0) | collect, start b(0), use a(0); collect, start a(1), use b(0) | ...
//
// With more slots, all of a loop's stages are one batch, so a trip has one barrier.
#include "Support.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {
namespace {

using Batch = SmallVector<simt::StageOp>;

/// Adds the operations of the loop that `op` needs, operands first. Fails if they depend on an earlier trip.
bool addSlice(Operation *op, scf::ForOp loop, SetVector<Operation *> &slice) {
  for (Value input : inputsOf(op)) {
    Operation *source = input.getDefiningOp();
    if (input.getParentBlock() != loop.getBody() || input == loop.getInductionVar() || slice.contains(source))
      continue;
    if (!source || !tile::axesOf(input).empty() || !isMemoryEffectFree(source) ||
        !addSlice(source, loop, slice))
      return false;
  }
  slice.insert(op);
  return true;
}

bool isReadBefore(simt::StageOp stage, Operation *point) {
  return llvm::all_of(stage->getUsers(), [&](Operation *user) {
    return point->getBlock()->findAncestorOpInBlock(*user)->isBeforeInBlock(point);
  });
}

class Ring {
public:
  Ring(scf::ForOp loop, int64_t depth) : loop(loop), depth(depth), b(loop.getLoc(), loop) {
    for (auto stage : loop.getOps<simt::StageOp>()) {
      if (SetVector<Operation *> slice; stage.getTrip() || !addSlice(stage, loop, slice))
        continue;
      if (batches.empty() || (depth == 1 && llvm::all_of(batches.back(), [&](simt::StageOp earlier) {
                                return isReadBefore(earlier, stage);
                              })))
        batches.emplace_back();
      batches.back().push_back(stage);
    }
  }

  /// Batches are numbered on through the trips. This many are under way while one is read.
  int64_t lead() const { return int64_t(batches.size()) * depth - 1; }

  void build() {
    for (const Batch &batch : batches)
      for (simt::StageOp stage : batch) {
        simt::SlotType old = stage.getType();
        stage.getSlot().setType(b.getType<simt::SlotType>(old.getChannel(), depth, old.getBuffers()));
        explain(loop->getParentOfType<tile::KernelOp>())
            << "channel: threads stage " << old.getChannel().getValue() << " ahead, through a ring of "
            << depth << (depth == 1 ? " slot" : " slots");
      }
    for (int64_t number = 0; number < lead(); ++number)
      start(number, loop.getLowerBound(), constant(0));

    b.setInsertionPointToStart(loop.getBody());
    Value trip =
        map(Kind::FloorDiv, map(Kind::Sub, loop.getInductionVar(), loop.getLowerBound()), loop.getStep());
    for (auto [number, batch] : llvm::enumerate(batches)) {
      int64_t pending = 0;
      for (int64_t later = 1; later < lead(); ++later)
        pending += batches[(number + later) % batches.size()].size();
      b.setInsertionPoint(batch.front());
      simt::CollectOp::create(b, pending);
      start(number + lead(), loop.getInductionVar(), trip);
      for (simt::StageOp stage : batch)
        stage.replaceAllUsesWith(simt::SlotOfOp::create(b, stage.getType(), trip).getResult());
    }
    b.setInsertionPointAfter(loop);
    simt::CollectOp::create(b, 0);
    for (const Batch &batch : batches)
      for (simt::StageOp stage : batch)
        stage.erase();
  }

private:
  Value constant(int64_t value) { return arith::ConstantOp::create(b, b.getI64IntegerAttr(value)); }
  Value map(Kind kind, Value x, Value y) { return tile::MapOp::create(b, kind, ValueRange{x, y}); }

  /// `number` counts from the first batch of `trip`, in which the loop's variable is `position`.
  void start(int64_t number, Value position, Value trip) {
    Value ahead = constant(number / int64_t(batches.size()));
    position = map(Kind::Add, position, map(Kind::Mul, ahead, loop.getStep()));
    IRMapping clones;
    clones.map(loop.getInductionVar(), position);
    for (simt::StageOp stage : batches[number % batches.size()]) {
      SetVector<Operation *> slice;
      addSlice(stage, loop, slice);
      Value later = map(Kind::Add, trip, ahead), wanted = map(Kind::Less, position, loop.getUpperBound());
      for (Operation *op : slice)
        if (!clones.contains(op))
          b.clone(*op, clones);
      auto started = cast<simt::StageOp>(clones.lookup(stage.getOperation()));
      started.getTripMutable().assign(later);
      started.getWantedMutable().assign(wanted);
    }
  }

  scf::ForOp loop;
  int64_t depth;
  ImplicitLocOpBuilder b;
  SmallVector<Batch> batches;
};

/// A stage outside any ring is collected before its first reader, unless something else has been by then.
void stageInPlace(simt::StageOp stage, const DenseSet<Operation *> &rings) {
  ImplicitLocOpBuilder b(stage.getLoc(), stage);
  auto earlier = dyn_cast_or_null<simt::StageOp>(stage->getPrevNode());
  bool isBehindAnother = earlier && !earlier.getWanted();
  if (!isa<tile::KernelOp>(stage->getParentOp()) && !isBehindAnother)
    simt::CollectOp::create(b, 0);
  stage.getTripMutable().assign(isBehindAnother
                                    ? Value(earlier.getTrip())
                                    : Value(arith::ConstantOp::create(b, b.getI64IntegerAttr(0))));
  auto reads = [&](Operation *op) {
    return llvm::any_of(stage->getUsers(), [&](Operation *user) { return op->isAncestor(user); });
  };
  Operation *reader = stage->getNextNode();
  for (; !reads(reader); reader = reader->getNextNode())
    if (auto collect = dyn_cast<simt::CollectOp>(reader); collect && collect.getPending() == 0)
      return;
  if (rings.contains(reader)) {
    auto collect = *cast<scf::ForOp>(reader).getOps<simt::CollectOp>().begin();
    if (llvm::none_of(llvm::make_range(collect->getBlock()->begin(), collect->getIterator()),
                      [&](Operation &op) { return reads(&op); }))
      return;
  }
  b.setInsertionPoint(reader);
  simt::CollectOp::create(b, 0);
}

} // namespace

LogicalResult stageAhead(ProgramOp program) {
  const bool hasGroups = deviceOf(program).gpu->groupProducts;
  return forEachKernel(program, [&](tile::KernelOp kernel, RolesAttr roles) {
    // A collection frees slots, so no product may run on past it.
    if (hasGroups && (roles.getOverlap() || roles.getStagger() || roles.getSlots() == 1))
      return success();
    SmallVector<scf::ForOp> loops;
    kernel.walk([&](scf::ForOp loop) { loops.push_back(loop); });
    DenseSet<Operation *> rings;
    for (scf::ForOp loop : loops)
      if (Ring ring(loop, roles.getSlots()); ring.lead() > 0) {
        ring.build();
        rings.insert(loop);
      }
    kernel.walk([&](simt::StageOp stage) {
      if (!stage.getTrip() && !hasGroups)
        stageInPlace(stage, rings);
    });
    eraseDeadOperations(kernel);
    return success();
  });
}

} // namespace nautilus

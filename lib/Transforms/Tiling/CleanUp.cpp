// tile-clean-up
#include "TileBuilder.h"

#include "nautilus/Transforms/Tiling.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace nautilus {

using namespace tiling;

static void foldConstants(tile::KernelOp kernel) {
  kernel.walk([](tile::MapOp map) {
    if (Value folded = TileBuilder(map).foldMap(map.getFunction(), llvm::to_vector(map.getInputs())))
      replaceResult(map, folded);
  });
}

static void eraseUnused(tile::KernelOp kernel) {
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != kernel && isOpTriviallyDead(op))
      op->erase();
  });
}

/// Every operation but a store is safe to run early, a load included.
static void hoistInvariants(scf::ForOp loop) {
  for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
    WalkResult result = op.walk([&](Operation *nested) {
      bool varies = llvm::any_of(nested->getOperands(), [&](Value operand) {
        return !loop.isDefinedOutsideOfLoop(operand) &&
               !op.isAncestor(operand.getParentRegion()->getParentOp());
      });
      return varies || isa<tile::StoreOp>(nested) ? WalkResult::interrupt() : WalkResult::advance();
    });
    if (!result.wasInterrupted())
      op.moveBefore(loop);
  }
}

/// Copies into a shortcut the integer tiles that its region reads, so that they cost nothing when it is
/// taken.
static void sinkConditions(tile::ShortcutOp shortcut) {
  Block &body = *shortcut.getBody();
  IRMapping copies;
  auto sink = [&](auto &self, Operation *user) -> void {
    for (OpOperand &operand : user->getOpOperands()) {
      Value value = operand.get();
      Operation *source = value.getDefiningOp();
      if (!isa_and_present<tile::MapOp, tile::CastOp>(source) || source->getBlock() == &body ||
          tile::axesOf(value).empty() || holdsReals(value) ||
          llvm::any_of(source->getOperands(), holdsReals) || llvm::is_contained(shortcut.getValues(), value))
        continue;
      if (!copies.contains(value)) {
        Operation *copy = OpBuilder(user).clone(*source);
        copies.map(value, copy->getResult(0));
        self(self, copy);
      }
      operand.set(copies.lookup(value));
    }
  };
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(body)))
    sink(sink, op);
}

/// A broadcast is cheaper to repeat than to keep.
static void repeatAtUses(tile::BroadcastOp broadcast) {
  for (OpOperand &use : llvm::make_early_inc_range(broadcast->getUses()))
    use.set(OpBuilder(use.getOwner()).clone(*broadcast)->getResult(0));
}

static void gatherConstants(tile::KernelOp kernel) {
  SmallVector<Operation *> constants;
  kernel.walk([&](arith::ConstantOp constant) { constants.push_back(constant); });
  for (Operation *constant : llvm::reverse(constants))
    constant->moveBefore(kernel.getBody(), kernel.getBody()->begin());
}

template <typename Op>
static SmallVector<Op> collect(tile::KernelOp kernel) {
  SmallVector<Op> ops;
  kernel.walk([&](Op op) { ops.push_back(op); });
  return ops;
}

LogicalResult cleanUpTiles(ProgramOp program) {
  IRRewriter rewriter(program.getContext());
  for (tile::KernelOp kernel : program.getOps<tile::KernelOp>()) {
    foldConstants(kernel);
    eraseUnused(kernel);
    gatherConstants(kernel);
    llvm::for_each(collect<scf::ForOp>(kernel), hoistInvariants);
    DominanceInfo dominance(kernel);
    eliminateCommonSubExpressions(rewriter, dominance, kernel);
    llvm::for_each(collect<tile::ShortcutOp>(kernel), sinkConditions);
    llvm::for_each(collect<tile::BroadcastOp>(kernel), repeatAtUses);
    eraseUnused(kernel);
  }
  return success();
}

} // namespace nautilus

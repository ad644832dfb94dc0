#include "nautilus/Dialect/Tile/Ops.h"
#include "nautilus/Target/Cpu.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace nautilus {

/// A test for each vector would cost as much as the work that it saves, so only a scalar condition branches.
static void expand(RewriterBase &rewriter, tile::ShortcutOp op) {
  Block &body = op.getRegion().front();
  SmallVector<Value> computed = body.getTerminator()->getOperands();
  rewriter.eraseOp(body.getTerminator());
  if (isa<tile::TileType>(op.getCondition().getType())) {
    rewriter.inlineBlockBefore(&body, op);
    return rewriter.replaceOp(op, computed);
  }
  rewriter.setInsertionPoint(op);
  auto branch = scf::IfOp::create(rewriter, op.getLoc(), op.getResultTypes(), op.getCondition(), true);
  rewriter.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(rewriter, op.getLoc(), op.getValues());
  rewriter.mergeBlocks(&body, branch.elseBlock());
  rewriter.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(rewriter, op.getLoc(), computed);
  rewriter.replaceOp(op, branch);
}

/// Each factor is widened where it is made, which may be outside the product's loop.
static void widenFactors(OpBuilder &builder, tile::DotOp dot) {
  Type wide = tile::elementTypeOf(dot.getType());
  for (OpOperand *factor : {&dot.getLhsMutable(), &dot.getRhsMutable()}) {
    Value narrow = factor->get();
    if (tile::elementTypeOf(narrow) == wide)
      continue;
    Type type = tile::tileOf(tile::axesOf(narrow), wide);
    builder.setInsertionPointAfterValue(narrow);
    auto earlier = llvm::find_if(narrow.getUsers(), [&](Operation *user) {
      return isa<tile::CastOp>(user) && user->getResult(0).getType() == type;
    });
    if (earlier == narrow.getUsers().end()) {
      factor->set(tile::CastOp::create(builder, dot.getLoc(), type, narrow));
      continue;
    }
    Operation *cast = *earlier;
    if (cast != &*builder.getInsertionPoint())
      cast->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
    factor->set(cast->getResult(0));
  }
}

static void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (isOpTriviallyDead(&op)) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      llvm::for_each(region, eraseUnused);
  }
}

LogicalResult normaliseForCpu(ProgramOp program) {
  IRRewriter rewriter(program.getContext());
  program.walk([&](tile::ShortcutOp op) { expand(rewriter, op); });
  SmallVector<tile::DotOp> dots;
  program.walk([&](tile::DotOp dot) { dots.push_back(dot); });
  for (tile::DotOp dot : dots)
    widenFactors(rewriter, dot);
  for (auto kernel : program.getOps<tile::KernelOp>())
    eraseUnused(*kernel.getBody());
  // Then one loop can both make the input and reduce it.
  program.walk([&](tile::ReduceOp reduce) {
    Operation *producer = reduce.getInput().getDefiningOp();
    if (producer && producer->getBlock() == reduce->getBlock())
      reduce->moveAfter(producer);
  });
  return success();
}

} // namespace nautilus

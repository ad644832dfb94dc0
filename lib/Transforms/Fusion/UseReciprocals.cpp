#include "nautilus/Analysis/FusedKernel.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

LogicalResult useReciprocals(ProgramOp program) {
  rewriteKernels(program, [](Kernel &kernel) {
    Variation variation(kernel);
    auto rule = [&](Expr node) {
      if (!node.is(Kind::Div) || node.operand(1).isConstant())
        return node;
      // A quotient of two states is taken once a task, or once a trip.
      Exprs divisor = variation.of(node.operand(1));
      bool isShared =
          llvm::any_of(node.freeIndices(), [&](Expr index) { return !llvm::is_contained(divisor, index); });
      return isShared ? node.operand(0) * (realLike(node, 1) / node.operand(1)) : node;
    };
    kernel.rewriteExprs(
        [&](Expr root) { return root.contains(Kind::Div) ? rewriteNodes(root, rule) : root; });
  });
  return success();
}

} // namespace nautilus

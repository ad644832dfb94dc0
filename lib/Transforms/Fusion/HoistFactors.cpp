#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

/// Far enough from the ends of f32 that a product with it rounds as any other.
static bool isModerate(double value) { return std::abs(value) > 0x1p-60 && std::abs(value) < 0x1p60; }

/// (x * a) / b as x * (a / b), for constants a and b.
static Expr gatherConstants(Expr node) {
  if (node.domain() != Domain::Real || (!node.is(Kind::Mul) && !node.is(Kind::Div)))
    return node;
  bool constantLeads = node.is(Kind::Mul) && node.operand(0).isConstant();
  Expr rest = node.operand(constantLeads);
  double constant = node.operand(!constantLeads).asReal().value_or(0);
  // One quotient for a whole row costs nothing, and a mean should be as exact as it can be.
  if (!isModerate(constant) || (node.is(Kind::Div) && rest.freeIndices().empty()))
    return node;
  if (node.is(Kind::Div))
    constant = 1 / constant;
  if (rest.is(Kind::Mul) && rest.domain() == Domain::Real &&
      isModerate(constant * rest.operand(1).asReal().value_or(0)))
    return rest.operand(0) * realLike(node, constant * *rest.operand(1).asReal());
  return rest * realLike(node, constant);
}

LogicalResult hoistNestedFactors(ProgramOp program) {
  rewriteKernels(program, [&](Kernel &kernel) {
    auto hoist = [&](Expr node) {
      if (!node.is(Kind::Sum))
        return gatherConstants(node);
      Hoisted hoisted = hoistFactors(node.body(), node.binders(), kernel, program);
      if (hoisted.outer.empty())
        return node;
      return gatherConstants(scaledBy(Expr::reduce(Kind::Sum, node.binders(), hoisted.term), hoisted.outer));
    };
    // A nested sum that never reaches memory gains nothing from being rounded, unless a product takes it so.
    DenseSet<Expr> operands;
    for (const Loop &loop : kernel.loops)
      forEachSum(loop, [&](ArrayRef<Expr>, Expr term) {
        for (const Factor &factor : factorsOf(term))
          operands.insert(factor.value);
      });
    auto roundsNestedSum = [&](Expr cast) { return cast.contains(Kind::Sum) && !operands.contains(cast); };
    kernel.rewriteExprs([&](Expr expr) { return rewriteNodes(dropCasts(expr, roundsNestedSum), hoist); });
  });
  return success();
}

} // namespace nautilus

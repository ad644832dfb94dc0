// nautilus-move-scales: a positive constant factor moves out of an extreme's term, past its masks, and into
// the exponentials that read it, where it joins log2(e) at no cost.
//
//   m = max_of where(c, s / 8, -inf)              m = max_of where(c, s, -inf)
//   l = sum exp(where(c, s / 8, -inf) - m)   =>   l = sum exp((where(c, s, -inf) - m) * 0.125)
//
// Any other reader gets m / 8, which is the old maximum to the bit, since rounding keeps order.
#include "States.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Tiling.h"

using namespace mlir;

namespace nautilus {
namespace {

using namespace tiling;

/// A difference of unscaled values may overflow. With a scale inside this, its exponential is 0 either way.
constexpr double kLargestScale = 0x1p20;

/// An expression is `core` after each of the `steps`.
struct Scaled {
  Expr core;
  SmallVector<std::pair<Kind, Expr>, 2> steps;

  double factor() const {
    double product = 1;
    for (auto [kind, constant] : steps)
      product = evaluateReal(kind, {product, *constant.asReal()});
    return product;
  }

  Expr applyTo(Expr value) const {
    for (auto [kind, constant] : steps)
      value = Expr::apply(kind, {value, constant});
    return value;
  }
};

Scaled unscale(Expr expr) {
  if (expr.is(Kind::Mul) || expr.is(Kind::Div)) {
    bool constantFirst = expr.is(Kind::Mul) && expr.operand(0).isConstant();
    Expr value = expr.operand(constantFirst), constant = expr.operand(!constantFirst);
    if (value.domain() != Domain::Real || !(constant.asReal().value_or(0) > 0))
      return {expr};
    Scaled scaled = unscale(value);
    scaled.steps.emplace_back(expr.kind(), constant);
    return scaled.factor() <= kLargestScale && scaled.factor() >= 1 / kLargestScale ? scaled : Scaled{expr};
  }
  if (Expr value = guardedValueOf(expr)) {
    Scaled scaled = unscale(value);
    scaled.core = rewriteNodes(expr, [&](Expr node) { return node == value ? scaled.core : node; });
    return scaled;
  }
  auto isInfinite = [&](size_t position) { return std::isinf(expr.operand(position).asReal().value_or(0)); };
  if (expr.is(Kind::Neg) || (expr.is(Kind::Where) && isInfinite(1) != isInfinite(2))) {
    SmallVector<Expr> operands(expr.operands());
    Expr &inner = operands[expr.is(Kind::Neg) ? 0 : isInfinite(1) ? 2 : 1];
    Scaled scaled = unscale(inner);
    inner = scaled.core;
    scaled.core = expr.with(operands);
    return scaled;
  }
  return {expr};
}

/// exp(a * c - b * c) becomes exp((a - b) * c), where a or b is the state.
Expr factorExponent(Expr node, Expr state) {
  if ((!node.is(Kind::Exp) && !node.is(Kind::Exp2)) || !node.operand(0).is(Kind::Sub) ||
      !readsState(node, state))
    return node;
  Scaled a = unscale(node.operand(0).operand(0)), b = unscale(node.operand(0).operand(1));
  if (a.steps.empty() || a.steps != b.steps)
    return node;
  return node.with(
      Expr::apply(Kind::Mul, {Expr::apply(Kind::Sub, {a.core, b.core}), realLike(node, a.factor())}));
}

void moveScale(KernelOp kernel, StateOp extreme) {
  Scaled scaled = unscale(extreme.getTerm());
  if (scaled.steps.empty())
    return;
  Expr state = extreme.getState(), previous = previousOf(state);
  auto rewrite = [&](Expr expr) {
    return rewriteNodes(expr, [&](Expr node) {
      return node == state || node == previous ? scaled.applyTo(node) : factorExponent(node, state);
    });
  };
  // It pays only if no term is left that scales each point.
  bool stillScales = llvm::any_of(extreme->getBlock()->getOps<StateOp>(), [&](StateOp other) {
    bool found = false;
    if (other != extreme)
      forEachNode(rewrite(other.getTerm()), [&](Expr node) { found |= node == extreme.getTerm(); });
    return found;
  });
  if (stillScales)
    return;
  extreme.setTermAttr(scaled.core);
  rewriteExprs(kernel, rewrite);
  explain(extreme) << "the scale " << toString(realLike(state, scaled.factor())) << " moves past the running "
                   << (extreme.getReduction() == Kind::MaxOf ? "maximum '" : "minimum '") << state.label()
                   << "'";
}

} // namespace

LogicalResult moveScales(ProgramOp program) {
  for (KernelOp kernel : program.getOps<KernelOp>())
    kernel.walk([&](StateOp state) {
      if (isPlainExtreme(state))
        moveScale(kernel, state);
    });
  return success();
}

} // namespace nautilus

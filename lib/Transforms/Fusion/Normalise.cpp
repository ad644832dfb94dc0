// After this pass a definition's value has its tensor's type, Exact wraps single casts, and every quotient
// that decides a step is an ExactDiv.
#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

/// Passes a mark from expressions down to their operands, and through reads into definitions. `marks` says
/// whether a node's operands have it; `rule` rebuilds a node, given whether the node itself does.
static void propagate(ProgramOp program, function_ref<bool(Expr, bool)> marks,
                      function_ref<Expr(Expr, bool)> rule) {
  Definitions definitions(program);
  DenseSet<Expr> markedTensors;
  DenseMap<Expr, Expr> done[2], values;
  auto visit = [&](auto &self, Expr node, bool marked) -> Expr {
    if (node.kind() <= Kind::Tensor)
      return node;
    if (Expr known = done[marked].lookup(node))
      return known;
    if (marked && node.is(Kind::Read))
      markedTensors.insert(node.tensor());
    bool below = marks(node, marked);
    Exprs operands = llvm::map_to_vector(node.operands(), [&](Expr e) { return self(self, e, below); });
    return done[marked][node] = rule(node.with(operands), marked);
  };
  for (const Definition &definition : llvm::reverse(definitions.all()))
    values[definition.tensor] = visit(visit, definition.value, markedTensors.contains(definition.tensor));
  definitions.rewrite([&](const Definition &definition) { return values.at(definition.tensor); });
}

/// Whether a rounding error in the node's operands could move a step.
static bool feedsStep(Expr node, bool nodeFeedsStep) {
  switch (node.kind()) {
  case Kind::Less:
  case Kind::LessEqual:
  case Kind::Equal:
    return llvm::none_of(node.operands(), [](Expr e) { return std::isinf(e.asReal().value_or(0)); });
  case Kind::Floor:
  case Kind::Ceil:
  case Kind::Round:
  case Kind::FloorDiv:
  case Kind::Mod:
    return true;
  case Kind::Cast:
    return nodeFeedsStep || node.domain() != Domain::Real;
  case Kind::Exact:
  case Kind::Where:
  case Kind::MaxOf:
  case Kind::MinOf:
    return nodeFeedsStep;
  default:
    // Past a sum or a transcendental function, no result is correctly rounded anyway.
    return nodeFeedsStep && node.kind() >= Kind::Add && node.kind() <= Kind::Fma;
  }
}

static Expr converted(Expr value, Element element, Element real) {
  if (element == widestElement(domainOf(element), real) && value.domain() <= domainOf(element))
    return promote(value, domainOf(element));
  Expr inner = value;
  while (inner.is(Kind::Exact))
    inner = inner.operand(0);
  return inner.is(Kind::Cast) && inner.element() == element ? value : Expr::cast(element, value);
}

LogicalResult normalise(ProgramOp program) {
  Element real = realElementOf(program);
  Definitions(program).rewrite([&](const Definition &definition) {
    return converted(definition.value, definition.tensor.element(), real);
  });

  bool isStrict = precisionOf(program) == Precision::Strict;
  propagate(
      program, [](Expr node, bool exact) { return exact || node.is(Kind::Exact); },
      [&](Expr node, bool exact) {
        bool changesNothing = node.is(Kind::Cast) && node.operand(0).domain() == Domain::Real &&
                              (node.element() == real || node.element() == Element::F64);
        if (node.is(Kind::Exact) || changesNothing)
          return node.operand(0);
        return isOptionalCast(node) && (exact || isStrict) ? Expr::apply(Kind::Exact, node) : node;
      });
  propagate(program, feedsStep, [](Expr node, bool decides) {
    if (isReduction(node.kind()) && node.domain() != Domain::Bool && node.body().domain() == Domain::Bool) {
      Exprs operands(node.operands());
      operands[0] = promote(operands[0], Domain::Int);
      return node.with(operands);
    }
    // A constant base makes an exponential, which the algebra knows.
    double base = node.is(Kind::Pow) ? node.operand(0).asReal().value_or(0) : 0;
    if (base > 0 && base != 1 && std::isfinite(base) && !decides && node.operand(1).domain() == Domain::Real)
      return fold(Kind::Exp2, node.operand(1) * realLike(node, std::log2(base)));
    return foldNode(decides && node.is(Kind::Div) ? Expr::apply(Kind::ExactDiv, node.operands()) : node);
  });
  return success();
}

} // namespace nautilus

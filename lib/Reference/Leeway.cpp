#include "Leeway.h"

#include <cmath>

using namespace mlir;

namespace nautilus::reference {

static bool isStep(Expr node) {
  switch (node.kind()) {
  case Kind::Equal:
    // A guard against an empty sum or maximum: rounding does not reach those values.
    return llvm::none_of(node.operands(),
                         [](Expr e) { return e.asReal() == 0 || std::isinf(e.asReal().value_or(0)); });
  case Kind::Cast:
    return !isReal(node.element()) || bytesOf(node.element()) == 1;
  default:
    return llvm::is_contained({Kind::Floor, Kind::Ceil, Kind::Round, Kind::FloorDiv, Kind::Mod, Kind::Less,
                               Kind::LessEqual, Kind::Argmax, Kind::Argmin},
                              node.kind());
  }
}

/// Whether it can give a real that is not the reference's, from operands that are.
static bool mayRound(Expr node) {
  if (node.is(Kind::Real))
    return !std::isnan(*node.asReal()) && roundToReal(*node.asReal(), Element::F32) != *node.asReal();
  if (node.is(Kind::Cast))
    return node.element() == Element::F16 || node.element() == Element::BF16;
  return node.domain() == Domain::Real &&
         !llvm::is_contained({Kind::Tensor, Kind::Read, Kind::Min, Kind::Max, Kind::Neg, Kind::Abs,
                              Kind::Where, Kind::Floor, Kind::Ceil, Kind::Round, Kind::Exact, Kind::MaxOf,
                              Kind::MinOf},
                             node.kind());
}

DenseSet<Expr> discontinuousTensors(SpecOp spec) {
  DenseSet<Expr> rounded, stepped;
  for (DefineOp line : spec.getBody()->getOps<DefineOp>()) {
    if (line.getExample())
      continue;
    if (line.getAlong() && isReal(line.getTensor().element()))
      rounded.insert(line.getTensor());
    forEachNode(line.getValue(), [&](Expr node) {
      auto anyOperandIn = [&](const DenseSet<Expr> &set) {
        return llvm::any_of(node.operands(), [&](Expr operand) { return set.contains(operand); });
      };
      bool isRounded = anyOperandIn(rounded);
      if (anyOperandIn(stepped) || (isRounded && isStep(node)))
        stepped.insert(node);
      if (node.domain() == Domain::Real && (isRounded || mayRound(node)))
        rounded.insert(node);
    });
    for (DenseSet<Expr> *set : {&rounded, &stepped})
      if (set->contains(line.getValue()))
        set->insert(line.getTensor());
  }
  return stepped;
}

Expr MaskedTermSkipper::rewrite(Expr tensor, Expr value) {
  using enum Kind;
  MLIRContext *context = value.getContext();
  auto isNan = [](Expr e) { return Expr::apply(Not, Expr::apply(Equal, {e, e})); };
  Expr result = rewriteNodes(value, [&](Expr node) {
    auto isMaskable = [&](Expr e) { return maskable.contains(e); };
    bool masks =
        node.is(Where) && llvm::any_of(node.operands().drop_front(), [](Expr e) { return e.isConstant(); });
    if (!masks && llvm::none_of(node.operands(), isMaskable))
      return node;
    Expr skipping = node;
    auto absorb = [&](Expr operand, Expr other, double masked) {
      if (!isMaskable(operand))
        return;
      Expr constant = Expr::real(context, masked);
      Expr isSkipped = Expr::apply(And, {Expr::apply(Equal, {operand, constant}), isNan(other)});
      skipping = Expr::apply(Where, {isSkipped, constant, skipping});
    };
    if (node.domain() == Domain::Real && llvm::is_contained({Add, Sub, Mul, Div}, node.kind())) {
      Expr a = node.operand(0), b = node.operand(1);
      double masked = node.is(Mul) || node.is(Div) ? 0 : -INFINITY;
      // 0 / 0 and -inf - -inf come from a row with nothing unmasked, and stay.
      absorb(a, node.is(Div) || node.is(Sub) ? b : node, masked);
      if (node.is(Mul) || node.is(Add))
        absorb(b, node, masked);
    }
    maskable.insert(skipping);
    return skipping;
  });
  if (maskable.contains(result))
    maskable.insert(tensor);
  return result;
}

} // namespace nautilus::reference

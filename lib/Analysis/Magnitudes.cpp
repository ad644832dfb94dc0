#include "nautilus/Analysis/Magnitudes.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

namespace nautilus::fusion {

Multiple multipleOf(Expr expr) {
  if (expr.domain() != Domain::Real)
    return {1, expr};
  if (expr.is(Kind::Neg)) {
    Multiple inner = multipleOf(expr.operand(0));
    return {-inner.coefficient, inner.rest};
  }
  for (size_t side = 0; side < 2 && expr.is(Kind::Mul); ++side) {
    double constant = expr.operand(side).asReal().value_or(0);
    if (constant != 0 && std::isfinite(constant)) {
      Multiple inner = multipleOf(expr.operand(1 - side));
      return {constant * inner.coefficient, inner.rest};
    }
  }
  return {1, expr};
}

Expr maximumOf(Expr term, const Loop &loop) {
  Multiple wanted = multipleOf(term);
  for (const State &state : loop.states) {
    if ((state.reduction != Kind::MaxOf && state.reduction != Kind::MinOf) || state.repair ||
        state.value.domain() != Domain::Real)
      continue;
    Multiple known = multipleOf(state.term);
    double ratio = wanted.coefficient / known.coefficient;
    // Scaling the extreme must round just as scaling each term does.
    bool isExact = std::abs(ratio) == 1 || std::abs(known.coefficient) == 1;
    if (known.rest == wanted.rest && isExact && (ratio > 0) == (state.reduction == Kind::MaxOf))
      return ratio == -1 ? -state.value : state.value * realLike(term, ratio);
  }
  return {};
}

Expr guarded(Expr maximum) {
  return where(equalTo(maximum, realLike(maximum, -INFINITY)), realLike(maximum, 0), maximum);
}

namespace {

Magnitude hullOf(std::initializer_list<double> values) {
  if (llvm::any_of(values, [](double value) { return std::isnan(value); }))
    return {};
  return {std::min(values), std::max(values)};
}

Magnitude productOf(Magnitude a, Magnitude b) {
  auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return hullOf({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
}

Magnitude magnitudeOf(Element element) {
  switch (element) {
  case Element::F16:
    return {-65504, 65504};
  case Element::F8E4M3FN:
    return {-448, 448};
  case Element::F8E5M2:
    return {-57344, 57344};
  default:
    return {};
  }
}

class Magnitudes {
public:
  explicit Magnitudes(const Kernel &kernel) : kernel(kernel) {}

  Magnitude of(Expr node) {
    if (node.domain() != Domain::Real) {
      Interval range = rangeOf(node);
      return {static_cast<double>(range.low), static_cast<double>(range.high)};
    }
    if (std::optional<double> value = node.asReal())
      return hullOf({*value});
    if (node.is(Kind::Read) || node.is(Kind::Cast))
      return magnitudeOf(node.element());
    if (!isElementwise(node.kind()))
      return {};
    if (auto found = known.find(node); found != known.end())
      return found->second;
    Magnitude result = compute(node);
    return known[node] = result;
  }

private:
  bool isAtLeast(Expr reference, Expr term) const {
    if (reference.is(Kind::Max))
      return reference.treeSize() < 16 &&
             (isAtLeast(reference.operand(0), term) || isAtLeast(reference.operand(1), term));
    return llvm::any_of(kernel.loops, [&](const Loop &loop) {
      Expr maximum = maximumOf(term, loop);
      return maximum && (reference == maximum || reference == guarded(maximum));
    });
  }

  Magnitude compute(Expr node) {
    Expr left = node.operand(node.is(Kind::Where)), right = node.operands().back();
    Magnitude a = of(left), b = of(right);
    auto rising = [&] {
      return hullOf({evaluateReal(node.kind(), a.low), evaluateReal(node.kind(), a.high)});
    };
    switch (node.kind()) {
    case Kind::Add:
      return hullOf({a.low + b.low, a.high + b.high});
    case Kind::Sub:
      return isAtLeast(right, left) ? Magnitude{-INFINITY, 0} : hullOf({a.low - b.high, a.high - b.low});
    case Kind::Mul:
      return left == right ? Magnitude{0, productOf(a, a).high} : productOf(a, b);
    case Kind::Div:
    case Kind::ExactDiv:
      return b.low >= 0 || b.high < 0 ? productOf(a, {1 / b.high, 1 / b.low}) : Magnitude{};
    case Kind::Neg:
      return {-a.high, -a.low};
    case Kind::Abs:
      return {0, std::max(-a.low, a.high)};
    case Kind::Min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::Max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Kind::Where:
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    case Kind::Sin:
    case Kind::Cos:
      return {-1, 1};
    case Kind::Sqrt:
    case Kind::Rsqrt:
      a.low = std::max(a.low, 0.0);
      return rising();
    case Kind::Exp:
    case Kind::Exp2:
    case Kind::Expm1:
    case Kind::Tanh:
    case Kind::Erf:
    case Kind::Floor:
    case Kind::Ceil:
    case Kind::Round:
    case Kind::Exact:
      return rising();
    default:
      return {};
    }
  }

  const Kernel &kernel;
  llvm::DenseMap<Expr, Magnitude> known;
};

} // namespace

Magnitude magnitudeOf(Expr expr, const Kernel &kernel) { return Magnitudes(kernel).of(expr); }

} // namespace nautilus::fusion

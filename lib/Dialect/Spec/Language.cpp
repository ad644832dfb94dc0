#include "nautilus/Dialect/Spec/Language.h"

#include <cmath>
#include <map>
#include <numbers>

using namespace mlir;

namespace nautilus {

Element elementOfDefinition(Expr value, Element real) {
  while (value.is(Kind::Exact))
    value = value.operand(0);
  if (value.is(Kind::Cast))
    return value.element();
  return value.domain() == Domain::Real ? real : value.domain() == Domain::Int ? Element::I64 : Element::I1;
}

bool isSizeExpression(Expr expr) {
  bool valid = true;
  forEachNode(expr, [&](Expr node) {
    bool isArithmetic = isElementwise(node.kind()) && node.kind() <= Kind::Where;
    valid &= node.domain() != Domain::Real && (node.isConstant() || node.is(Kind::Size) || isArithmetic);
  });
  return valid;
}

/// Maps the sorted factors of each term to its coefficient, which wraps as the language's integers do.
using Polynomial = std::map<SmallVector<const void *, 4>, uint64_t>;

static Polynomial polynomialOf(Expr expr) {
  Polynomial result;
  auto add = [&](Expr operand, uint64_t scale) {
    for (const auto &[factors, coefficient] : polynomialOf(operand))
      result[factors] += scale * coefficient;
  };
  if (std::optional<int64_t> constant = evaluateSizes(expr, {})) {
    result[{}] = *constant;
  } else if (expr.is(Kind::Add) || expr.is(Kind::Sub)) {
    add(expr.operand(0), 1);
    add(expr.operand(1), expr.is(Kind::Add) ? 1 : -1);
  } else if (expr.is(Kind::Neg)) {
    add(expr.operand(0), -1);
  } else if (expr.is(Kind::Mul)) {
    Polynomial right = polynomialOf(expr.operand(1));
    for (const auto &[leftFactors, a] : polynomialOf(expr.operand(0))) {
      for (const auto &[rightFactors, b] : right) {
        SmallVector<const void *, 4> factors = leftFactors;
        factors.append(rightFactors);
        llvm::sort(factors);
        result[factors] += a * b;
      }
    }
  } else {
    result[{expr.getAsOpaquePointer()}] = 1;
  }
  std::erase_if(result, [](const auto &term) { return term.second == 0; });
  return result;
}

bool isSameSize(Expr a, Expr b) {
  // Multiplying out takes exponential time.
  constexpr uint32_t kLargest = 40;
  return a == b || (std::max(a.treeSize(), b.treeSize()) <= kLargest && polynomialOf(a) == polynomialOf(b));
}

template <typename... Operands>
static Expr op(Kind kind, Operands... operands) {
  return Expr::apply(kind, {operands...});
}

static Expr countOf(ArrayRef<Expr> indices) {
  Expr count;
  for (Expr index : indices) {
    Expr extent = index.bound();
    if (!extent.is(Kind::Size) && extent.asInteger().value_or(-1) < 0)
      extent = op(Kind::Max, extent, Expr::integer(extent.getContext(), 0));
    count = count ? op(Kind::Mul, count, extent) : extent;
  }
  return count;
}

Expr expand(const Shorthand &shorthand) {
  using enum Kind;
  const auto &[name, indices, x] = shorthand;
  auto real = [context = x.getContext()](double value) { return Expr::real(context, value); };
  Expr zero = Expr::integer(x.getContext(), 0), one = Expr::integer(x.getContext(), 1);
  if (name == "sigmoid" || name == "silu")
    return op(Div, name == "silu" ? x : one, op(Add, one, op(Exp, op(Neg, x))));
  if (name == "relu")
    return op(Max, x, real(0));
  if (name == "gelu")
    return op(Mul, op(Mul, real(0.5), x), op(Add, one, op(Erf, op(Mul, x, real(std::numbers::sqrt2 / 2)))));
  if (name == "softplus")
    return op(Add, op(Max, x, zero), op(Log1p, op(Exp, op(Neg, op(Abs, x)))));
  if (name == "mean")
    return op(Div, Expr::reduce(Sum, indices, x), countOf(indices));

  Expr largest = Expr::reduce(MaxOf, indices, x);
  Expr shift = op(Where, op(Equal, largest, real(-INFINITY)), zero, largest);
  Expr term = op(Exp, op(Sub, x, shift));
  Expr total = Expr::reduce(Sum, indices, term);
  if (name == "logsumexp")
    return op(Add, shift, op(Log, total));
  assert(name == "softmax");
  return op(Div, term, op(Where, op(Equal, total, zero), one, total));
}

std::optional<Shorthand> abbreviate(Expr longhand) {
  // Where in its longhand each shorthand has its operand, or a reduction of its operand.
  struct Place {
    StringLiteral name;
    Kind root;
    StringLiteral path;
    bool reduces;
  };
  static constexpr Place kPlaces[] = {
      {"sigmoid", Kind::Div, "1100", false}, {"silu", Kind::Div, "0", false},
      {"relu", Kind::Max, "0", false},       {"gelu", Kind::Mul, "01", false},
      {"softplus", Kind::Add, "00", false},  {"mean", Kind::Div, "0", true},
      {"logsumexp", Kind::Add, "02", true},  {"softmax", Kind::Div, "0012", true}};
  for (const Place &place : kPlaces) {
    Expr found = longhand.is(place.root) ? longhand : Expr();
    for (size_t step : place.path)
      found = found && step - '0' < found.operands().size() ? found.operand(step - '0') : Expr();
    if (!found || (place.reduces && !isReduction(found.kind())))
      continue;
    Shorthand candidate{place.name, {}, place.reduces ? found.body() : found};
    if (place.reduces)
      candidate.indices.assign(found.binders());
    if (expand(candidate) == longhand && (place.name != "softmax" || candidate.indices.size() == 1))
      return candidate;
  }
  return std::nullopt;
}

} // namespace nautilus

#include "nautilus/Analysis/Simplify.h"

#include "nautilus/Analysis/Radix.h"
#include "nautilus/Analysis/Ranges.h"

#include <cmath>

using namespace mlir;

namespace nautilus {

/// Whether truncating a / b leaves a remainder of the other sign than b.
static bool fallsShort(double a, double b) { return std::fmod(a, b) * std::copysign(1, b) < 0; }

double evaluateReal(Kind kind, ArrayRef<double> x) {
  double a = x.front(), b = x.back();
  switch (kind) {
    // clang-format off
  case Kind::Add: return a + b;
  case Kind::Sub: return a - b;
  case Kind::Mul: return a * b;
  case Kind::Div: case Kind::ExactDiv: return a / b;
  case Kind::FloorDiv: return b == 0 ? 0 : std::round((a - std::fmod(a, b)) / b) - fallsShort(a, b);
  case Kind::Mod: return b == 0 ? 0 : std::fmod(a, b) + (fallsShort(a, b) ? b : 0);
  case Kind::Pow: return std::pow(a, b);
  case Kind::Min: return a < b || std::isnan(a) ? a : b;
  case Kind::Max: return a > b || std::isnan(a) ? a : b;
  case Kind::Neg: return -a;
  case Kind::Abs: return std::abs(a);
  case Kind::Fma: return std::fma(a, x[1], b);
  case Kind::Less: return a < b;
  case Kind::LessEqual: return a <= b;
  case Kind::Equal: return a == b;
  case Kind::And: return a != 0 && b != 0;
  case Kind::Or: return a != 0 || b != 0;
  case Kind::Not: return a == 0;
  case Kind::Where: return a != 0 ? x[1] : b;
  case Kind::Exp: return std::exp(a);
  case Kind::Exp2: return std::exp2(a);
  case Kind::Expm1: return std::expm1(a);
  case Kind::Log: return std::log(a);
  case Kind::Log2: return std::log2(a);
  case Kind::Log1p: return std::log1p(a);
  case Kind::Sqrt: return std::sqrt(a);
  case Kind::Rsqrt: return 1 / std::sqrt(a);
  case Kind::Sin: return std::sin(a);
  case Kind::Cos: return std::cos(a);
  case Kind::Tanh: return std::tanh(a);
  case Kind::Erf: return std::erf(a);
  case Kind::Floor: return std::floor(a);
  case Kind::Ceil: return std::ceil(a);
  case Kind::Round: return std::nearbyint(a);
  case Kind::Exact: return a;
  default: llvm_unreachable("not an element-wise function");
    // clang-format on
  }
}

Expr promote(Expr expr, Domain domain) {
  if (expr.domain() >= domain)
    return expr;
  auto constant = [&](int64_t value) {
    return domain == Domain::Real ? realLike(expr, static_cast<double>(value)) : integerLike(expr, value);
  };
  if (std::optional<int64_t> value = expr.asInteger())
    return constant(*value);
  if (expr.domain() == Domain::Bool)
    return Expr::apply(Kind::Where, {expr, constant(1), constant(0)});
  return Expr::apply(Kind::Mul, {expr, constant(1)});
}

/// With a = c * q + r, where q takes every term that c divides, `a floordiv c` is `q + r floordiv c`.
static Expr foldQuotient(Expr node) {
  MLIRContext *context = node.getContext();
  Expr a = node.operand(0), b = node.operand(1);
  bool isMod = node.is(Kind::Mod);
  if (isProvablyInside(a, b))
    return isMod ? promote(a, Domain::Int) : integerLike(a, 0);
  if (std::optional<Digits> digits = b.isConstant() ? std::nullopt : digitsOf(a, b))
    return isMod ? digits->low : digits->high;
  int64_t c = b.asInteger().value_or(-1);
  if (c == 0 || (c == 1 && isMod))
    return integerLike(a, 0);
  if (c == 1)
    return promote(a, Domain::Int);
  if (c < 0 || rangeOf(a).isWhole())
    return node;

  LinearForm form = linearFormOf(a), quotient, remainder;
  for (auto [atom, coefficient] : form.terms)
    coefficient % c ? remainder.add(atom, coefficient) : quotient.add(atom, coefficient / c);
  remainder.constant = form.constant;
  Expr rest = remainder.toExpr(context);
  Interval range = rangeOf(rest);
  if (range.isWhole())
    return node;
  int64_t whole = llvm::divideFloorSigned(range.low, c);
  if (whole == llvm::divideFloorSigned(range.high, c))
    return isMod ? rest - integerLike(a, whole) * c : quotient.toExpr(context) + whole;
  if (!quotient.terms.empty())
    return isMod ? modulo(rest, b) : quotient.toExpr(context) + floorDiv(rest, b);

  if (a.kind() == node.kind()) {
    int64_t inner = a.operand(1).asInteger().value_or(0), product = 0;
    if (inner > 0 && isMod && inner % c == 0)
      return modulo(a.operand(0), b);
    if (inner > 0 && !isMod && !llvm::MulOverflow(inner, c, product))
      return floorDiv(a.operand(0), product);
  }
  return node;
}

static Expr foldInteger(Expr node) {
  Expr a = node.operand(0), b = node.operands().back();
  switch (node.kind()) {
  case Kind::Add:
  case Kind::Sub:
  case Kind::Neg:
  case Kind::Mul: {
    LinearForm form = linearFormOf(node);
    // c * (x floordiv c) + x mod c is x.
    for (auto [atom, coefficient] : SmallVector<std::pair<Expr, int64_t>>(form.terms.getArrayRef())) {
      if (!atom.is(Kind::Mod))
        continue;
      Expr quotient = Expr::apply(Kind::FloorDiv, atom.operands()), radix = atom.operand(1);
      int64_t c = radix.asInteger().value_or(0), multiple = coefficient;
      if (!radix.isConstant() && isPositiveAt(atom.operand(0), radix))
        quotient = Expr::apply(Kind::Mul, {quotient, radix});
      else if (c <= 0 || llvm::MulOverflow(c, coefficient, multiple))
        continue;

      if (form.coefficientOf(quotient) != multiple || form.coefficientOf(atom) != coefficient)
        continue;
      form.terms.erase(atom);
      form.terms.erase(quotient);
      form.add(linearFormOf(atom.operand(0)), coefficient);
    }
    // Long sums stay as they are written, which keeps what they share.
    return form.terms.size() > 8 ? node : form.toExpr(node.getContext());
  }
  case Kind::FloorDiv:
  case Kind::Mod:
    return foldQuotient(node);
  case Kind::Min:
  case Kind::Max:
    if (isProvablyLessEqual(a, b))
      return promote(node.is(Kind::Min) ? a : b, Domain::Int);
    if (isProvablyLessEqual(b, a))
      return promote(node.is(Kind::Min) ? b : a, Domain::Int);
    return node;
  case Kind::Abs:
    return isProvablyNonNegative(a) ? promote(a, Domain::Int) : node;
  default:
    return node;
  }
}

static Expr foldReal(Expr node) {
  Expr a = node.operand(0), b = node.operands().back();
  auto real = [](Expr operand) { return promote(operand, Domain::Real); };
  switch (node.kind()) {
  case Kind::Add:
    return b.asReal() == 0.0 ? real(a) : a.asReal() == 0.0 ? real(b) : node;
  case Kind::Sub:
    return b.asReal() == 0.0                               ? real(a)
           : b.is(Kind::Neg) && b.domain() == Domain::Real ? a + b.operand(0)
                                                           : node;
  case Kind::Mul:
    return b.asReal() == 1.0 ? real(a) : a.asReal() == 1.0 ? real(b) : node;
  case Kind::Div:
  case Kind::ExactDiv:
    return b.asReal() == 1.0 ? real(a) : node;
  case Kind::Pow:
    return b.asReal() == 1.0 ? real(a) : b.asReal() == 2.0 ? real(a) * real(a) : node;
  case Kind::Neg:
    return a.is(Kind::Neg) ? a.operand(0) : node;
  case Kind::Min:
  case Kind::Max: {
    double identity = node.is(Kind::Min) ? INFINITY : -INFINITY;
    return a == b || b.asReal() == identity ? real(a) : a.asReal() == identity ? real(b) : node;
  }
  default:
    return node;
  }
}

static Expr foldCondition(Expr node) {
  Expr a = node.operand(0), b = node.operands().back();
  auto truth = [&](bool value) { return Expr::boolean(node.getContext(), value); };
  bool logical = a.domain() == Domain::Bool && b.domain() == Domain::Bool;
  bool integers = a.domain() != Domain::Real && b.domain() != Domain::Real;
  switch (node.kind()) {
  case Kind::Less:
    return isProvablyLess(a, b) ? truth(true) : isProvablyLessEqual(b, a) ? truth(false) : node;
  case Kind::LessEqual:
    return isProvablyLessEqual(a, b) ? truth(true) : isProvablyLess(b, a) ? truth(false) : node;
  case Kind::Equal:
    return integers && a == b                             ? truth(true)
           : isProvablyLess(a, b) || isProvablyLess(b, a) ? truth(false)
                                                          : node;
  case Kind::And:
  case Kind::Or: {
    Expr neutral = truth(node.is(Kind::And)), absorbing = truth(node.is(Kind::Or));
    if (a == absorbing || b == absorbing)
      return absorbing;
    return !logical ? node : a == b || b == neutral ? a : a == neutral ? b : node;
  }
  case Kind::Not:
    if (a.is(Kind::Not) && a.operand(0).domain() == Domain::Bool)
      return a.operand(0);
    if ((a.is(Kind::Less) || a.is(Kind::LessEqual)) && a.operand(0).domain() != Domain::Real &&
        a.operand(1).domain() != Domain::Real)
      return Expr::apply(a.is(Kind::Less) ? Kind::LessEqual : Kind::Less, {a.operand(1), a.operand(0)});
    return node;
  default:
    return node;
  }
}

static Expr foldWhere(Expr node) {
  Expr condition = node.operand(0), a = node.operand(1), b = node.operand(2);
  if (std::optional<double> value = condition.asReal())
    return promote(*value != 0 ? a : b, node.domain());
  // A broadcast of a dynamic size: where(N == 1, 0, i), for i < N, is i.
  if (condition.is(Kind::Equal) && condition.operand(0).is(Kind::Size) && condition.operand(1).asInteger() &&
      a.asInteger() && b.domain() == Domain::Int) {
    Expr then = rewriteNodes(
        b, [&](Expr part) { return part == condition.operand(0) ? condition.operand(1) : part; });
    if (rangeOf(then).within({*a.asInteger(), *a.asInteger()}))
      return b;
  }
  if (a.is(Kind::Where) && a.operand(0) == condition)
    a = promote(a.operand(1), a.domain());
  if (b.is(Kind::Where) && b.operand(0) == condition)
    b = promote(b.operand(2), b.domain());
  auto widen = [&](Expr branch) { return branch.isConstant() ? promote(branch, node.domain()) : branch; };
  return a == b ? a : node.with({condition, widen(a), widen(b)});
}

static Expr foldCast(Expr node) {
  Expr a = node.operand(0);
  if ((a.is(Kind::Read) || a.is(Kind::Cast)) && a.element() == node.element())
    return a;
  if (a.domain() == Domain::Bool && node.domain() == Domain::Bool)
    return a;
  if (a.domain() != Domain::Real && node.domain() == Domain::Int &&
      rangeOf(a).within(rangeOf(node.element())))
    return promote(a, Domain::Int);
  return node;
}

Expr foldNode(Expr node) {
  Kind kind = node.kind();
  if (!isElementwise(kind))
    return node;
  if (kind == Kind::Cast)
    return foldCast(node);
  if (kind == Kind::Where)
    return foldWhere(node);

  ArrayRef<Expr> operands = node.operands();
  Domain domain = node.domain();
  bool hasReals =
      domain == Domain::Real || llvm::any_of(operands, [](Expr e) { return e.domain() == Domain::Real; });
  if (llvm::all_of(operands, [](Expr operand) { return operand.isConstant(); })) {
    if (kind == Kind::Exact)
      return operands[0];
    if (!hasReals) {
      int64_t value = *evaluateSizes(node, {});
      return domain == Domain::Bool ? Expr::boolean(node.getContext(), value) : integerLike(node, value);
    }
    double value = evaluateReal(kind, llvm::map_to_vector(operands, [](Expr e) { return *e.asReal(); }));
    return domain == Domain::Bool ? Expr::boolean(node.getContext(), value != 0) : realLike(node, value);
  }
  if (domain == Domain::Real) {
    auto widen = [](Expr operand) { return operand.isConstant() ? promote(operand, Domain::Real) : operand; };
    return foldReal(node.with(llvm::map_to_vector(operands, widen)));
  }
  return domain == Domain::Int ? foldInteger(node) : foldCondition(node);
}

Expr simplify(Expr root) {
  // Indices and tensors are identified by their bounds and shapes as written, so those stay.
  DenseMap<Expr, Expr> done;
  auto visit = [&](auto &self, Expr node) -> Expr {
    if (node.kind() <= Kind::Tensor)
      return node;
    if (Expr known = done.lookup(node))
      return known;
    Expr result =
        foldNode(node.with(llvm::map_to_vector(node.operands(), [&](Expr e) { return self(self, e); })));
    return done[node] = result;
  };
  return visit(visit, root);
}

SmallVector<Expr> conjunctsOf(Expr condition) {
  SmallVector<Expr> conjuncts, pending = {condition};
  llvm::SmallDenseSet<Expr> seen;
  while (!pending.empty()) {
    Expr next = pending.pop_back_val();
    if (!seen.insert(next).second)
      continue;
    if (next.is(Kind::And))
      pending.append({next.operand(1), next.operand(0)});
    else
      conjuncts.push_back(next);
  }
  return conjuncts;
}

Expr insideCondition(Expr read) {
  Expr inside = Expr::boolean(read.getContext(), true);
  for (auto [subscript, dimension] : llvm::zip_equal(read.subscripts(), read.tensor().shape()))
    if (!isProvablyInside(subscript, dimension))
      inside = both(inside, both(lessEqual(integerLike(read, 0), subscript), less(subscript, dimension)));
  return inside;
}

Expr identityOf(Kind reduction, Domain domain, MLIRContext *context) {
  bool real = domain == Domain::Real;
  switch (reduction) {
  case Kind::Any:
  case Kind::All:
    return Expr::boolean(context, reduction == Kind::All);
  case Kind::MaxOf:
    return real ? Expr::real(context, -INFINITY) : Expr::integer(context, INT64_MIN);
  case Kind::MinOf:
    return real ? Expr::real(context, INFINITY) : Expr::integer(context, INT64_MAX);
  default:
    return promote(Expr::integer(context, reduction == Kind::Prod), domain);
  }
}

Kind combinerOf(Kind reduction) {
  switch (reduction) {
    // clang-format off
  case Kind::Prod: return Kind::Mul;
  case Kind::MaxOf: return Kind::Max;
  case Kind::MinOf: return Kind::Min;
  case Kind::Any: return Kind::Or;
  case Kind::All: return Kind::And;
  default: return Kind::Add;
    // clang-format on
  }
}

} // namespace nautilus

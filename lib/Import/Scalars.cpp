// `arith`, `math` and `affine`. An integer is held by its signed value, and an i1 as a condition.
#include "Importer.h"

#include "nautilus/Analysis/Ranges.h"

using namespace mlir;

namespace nautilus::import {

static unsigned widthOf(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

Expr wrapped(Expr value, Type type) {
  const unsigned width = widthOf(type);
  if (width >= 64)
    return value;
  if (width == 1)
    return value.domain() == Domain::Bool ? value : equalTo(modulo(value, 2), integerLike(value, 1));
  const int64_t count = int64_t{1} << width,
                low = getElementTypeOrSelf(type).isUnsignedInteger() ? 0 : -count / 2;
  // A position that is narrowed is taken to fit, or every mask in 32 bits would hide its bounds.
  const bool isPosition = width >= 32 && !value.contains(Kind::Read) && !value.isConstant() &&
                          llvm::all_of(linearFormOf(value).terms,
                                       [](auto term) {
                                         return (term.first.is(Kind::Index) || term.first.is(Kind::Size)) &&
                                                std::abs(term.second) == 1;
                                       }) &&
                          std::abs(linearFormOf(value).constant) < count / 8;
  if (isPosition || rangeOf(value).within({low, low + count - 1}))
    return value;
  return modulo(value - low, count) + low;
}

Expr ignoringNan(Kind kind, Expr a, Expr b) {
  return where(equalTo(a, a), where(equalTo(b, b), fold(kind, {a, b}), a), b);
}

static Expr signedValue(Expr value) {
  return value.domain() == Domain::Bool ? -promote(value, Domain::Int) : value;
}

static Expr unsignedValue(Expr value, Type type, Operation *op) {
  if (value.domain() == Domain::Bool || isProvablyNonNegative(value))
    return promote(value, Domain::Int);
  if (widthOf(type) >= 64)
    refuse(op, "the language has no unsigned arithmetic in 64 bits; use the signed op");
  return modulo(value, int64_t{1} << widthOf(type));
}

static Expr compareIntegers(arith::CmpIOp op, Expr a, Expr b) {
  StringRef name = stringifyEnum(op.getPredicate());
  if (name == "eq" || name == "ne")
    return name == "eq" ? equalTo(a, b) : negation(equalTo(a, b));
  a = signedValue(a), b = signedValue(b);
  if (name[1] == 'g')
    std::swap(a, b);
  Expr ordered = name[2] == 't' ? less(a, b) : lessEqual(a, b), zero = integerLike(a, 0);
  // Unsigned, what is negative is above all else.
  return name[0] == 's' ? ordered : where(equalTo(less(a, zero), less(b, zero)), ordered, less(b, zero));
}

static Expr compareReals(arith::CmpFOp op, Expr a, Expr b) {
  StringRef name = stringifyEnum(op.getPredicate());
  if (name == "true" || name == "false")
    return Expr::boolean(op.getContext(), name == "true");
  auto ordered = [&](StringRef test) {
    return test == "eq"   ? equalTo(a, b)
           : test == "ne" ? either(less(a, b), less(b, a))
           : test == "lt" ? less(a, b)
           : test == "le" ? lessEqual(a, b)
           : test == "gt" ? less(b, a)
           : test == "ge" ? lessEqual(b, a)
                          : both(equalTo(a, a), equalTo(b, b));
  };
  if (name[0] == 'o')
    return ordered(name.drop_front());
  return negation(ordered(llvm::StringSwitch<StringRef>(name)
                              .Case("ueq", "ne")
                              .Case("une", "eq")
                              .Case("ult", "ge")
                              .Case("ule", "gt")
                              .Case("ugt", "le")
                              .Case("uge", "lt")
                              .Default("rd")));
}

static Expr truncatedQuotient(Expr a, Expr b) {
  Expr zero = integerLike(a, 0), floored = floorDiv(a, b);
  Expr roundsUp =
      both(negation(equalTo(modulo(a, b), zero)), negation(equalTo(less(a, zero), less(b, zero))));
  return where(roundsUp, floored + 1, floored);
}

/// Null for what is no integer op.
static Expr applyIntegerOp(Operation *op, StringRef name, Expr a, Expr b) {
  Type type = op->getOperand(0).getType();
  auto ua = [&] { return unsignedValue(a, type, op); };
  auto ub = [&] { return unsignedValue(b, type, op); };
  if (a.domain() == Domain::Bool && (name == "andi" || name == "ori" || name == "xori"))
    return name == "andi"       ? both(a, b)
           : name == "ori"      ? either(a, b)
           : b.asInteger() == 1 ? negation(a)
                                : negation(equalTo(a, b));
  if (name == "shli" || name == "shrsi" || name == "shrui") {
    const int64_t count = b.asInteger().value_or(-1);
    if (count < 0 || count > 62)
      refuse(op, "a shift must be by a constant from 0 to 62");
    return name == "shli" ? a * (int64_t{1} << count)
                          : floorDiv(name == "shrsi" ? a : ua(), int64_t{1} << count);
  }
  if (int64_t mask = b.asInteger().value_or(0);
      name == "andi" && mask < INT64_MAX && llvm::isMask_64(mask) && mask > 0)
    return modulo(a, mask + 1);
  Expr sa = signedValue(a), sb = signedValue(b);
  return llvm::StringSwitch<std::function<Expr()>>(name)
      .Case("addi", [&] { return sa + sb; })
      .Case("subi", [&] { return sa - sb; })
      .Case("muli", [&] { return sa * sb; })
      .Case("absi", [&] { return fold(Kind::Abs, sa); })
      .Case("divsi", [&] { return truncatedQuotient(sa, sb); })
      .Case("remsi", [&] { return sa - truncatedQuotient(sa, sb) * sb; })
      .Case("floordivsi", [&] { return floorDiv(sa, sb); })
      .Case("ceildivsi", [&] { return -floorDiv(-sa, sb); })
      .Case("divui", [&] { return floorDiv(ua(), ub()); })
      .Case("remui", [&] { return modulo(ua(), ub()); })
      .Case("maxsi", [&] { return maximum(sa, sb); })
      .Case("minsi", [&] { return minimum(sa, sb); })
      .Case("maxui", [&] { return maximum(ua(), ub()); })
      .Case("minui", [&] { return minimum(ua(), ub()); })
      .Cases({"extsi", "trunci", "index_cast"}, [&] { return sa; })
      .Cases({"extui", "index_castui"}, [&] { return widthOf(type) < 64 ? ua() : a; })
      .Cases({"fptosi", "fptoui"}, [&] { return Expr::cast(Element::I64, a); })
      .Default([] { return Expr(); })();
}

static std::optional<Kind> realFunctionNamed(StringRef name) {
  using enum Kind;
  static const llvm::StringMap<Kind> kinds = {
      {"addf", Add},    {"subf", Sub},     {"mulf", Mul},     {"divf", Div},  {"negf", Neg},
      {"absf", Abs},    {"maximumf", Max}, {"minimumf", Min}, {"powf", Pow},  {"fpowi", Pow},
      {"exp", Exp},     {"exp2", Exp2},    {"expm1", Expm1},  {"log", Log},   {"log2", Log2},
      {"log1p", Log1p}, {"sqrt", Sqrt},    {"rsqrt", Rsqrt},  {"sin", Sin},   {"cos", Cos},
      {"tanh", Tanh},   {"erf", Erf},      {"floor", Floor},  {"ceil", Ceil}, {"roundeven", Round}};
  auto found = kinds.find(name);
  return found == kinds.end() ? std::nullopt : std::optional(found->second);
}

Expr Importer::applyScalarOp(Operation *op, ArrayRef<Expr> x) const {
  auto [dialect, name] = op->getName().getStringRef().split('.');
  if (dialect == "affine" && name == "apply") {
    AffineMap map = op->getAttrOfType<AffineMapAttr>("map").getValue();
    return applyAffine(map.getResult(0), x, x.drop_front(map.getNumDims()));
  }
  if ((dialect != "arith" && dialect != "math") || x.empty())
    return {};
  Expr a = x.front(), b = x.back();
  Value result = op->getResult(0);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return compareIntegers(compare, a, b);
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return compareReals(compare, a, b);
  if (name == "select")
    return where(a, x[1], b);
  if (name == "isnan" || name == "isinf" || name == "isfinite")
    return name == "isnan" ? negation(equalTo(a, a))
                           : fold(name == "isinf" ? Kind::Equal : Kind::Less,
                                  {fold(Kind::Abs, a), realLike(a, INFINITY)});
  if (!isa<FloatType>(getElementTypeOrSelf(result))) {
    Expr value = applyIntegerOp(op, name, a, b);
    return value ? wrapped(value, result.getType()) : value;
  }

  const Element element = elementOfValue(result);
  if (std::optional<Kind> kind = realFunctionNamed(name))
    return fold(*kind, x);
  auto rounded = [&](Expr value) {
    value = promote(value, Domain::Real);
    return element == real || element == Element::F64 ? value : Expr::cast(element, value);
  };
  auto truncated = [&](Expr value) {
    return where(less(value, realLike(a, 0)), fold(Kind::Ceil, value), fold(Kind::Floor, value));
  };
  return llvm::StringSwitch<std::function<Expr()>>(name)
      .Case("extf", [&] { return a; })
      .Case("truncf", [&] { return op->hasAttr("roundingmode") ? Expr() : rounded(a); })
      .Case("sitofp", [&] { return rounded(signedValue(a)); })
      .Case("uitofp", [&] { return rounded(unsignedValue(a, op->getOperand(0).getType(), op)); })
      .Case("maxnumf", [&] { return ignoringNan(Kind::Max, a, b); })
      .Case("minnumf", [&] { return ignoringNan(Kind::Min, a, b); })
      .Case("fma", [&] { return a * x[1] + b; })
      .Case("trunc", [&] { return truncated(a); })
      .Case("tan", [&] { return fold(Kind::Sin, a) / fold(Kind::Cos, a); })
      .Case("log10", [&] { return fold(Kind::Log, a) / realLike(a, std::log(10.0)); })
      .Case("clampf", [&] { return maximum(minimum(a, b), x[1]); })
      .Default([] { return Expr(); })();
}

Expr Importer::constantOf(Attribute attribute, Operation *op) const {
  if (auto number = dyn_cast<FloatAttr>(attribute))
    return Expr::real(context, number.getValueAsDouble());
  auto number = dyn_cast<IntegerAttr>(attribute);
  if (!number || number.getValue().getBitWidth() > 64)
    refuse(op, "the language has no constant of its type");
  if (number.getType().isInteger(1))
    return Expr::boolean(context, !number.getValue().isZero());
  return integer(number.getType().isUnsignedInteger() ? number.getValue().getZExtValue()
                                                      : number.getValue().getSExtValue());
}

Expr Importer::applyAffine(AffineExpr expr, ArrayRef<Expr> dimensions, ArrayRef<Expr> symbols) const {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return integer(constant.getValue());
  if (auto dimension = dyn_cast<AffineDimExpr>(expr))
    return dimensions[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Expr a = applyAffine(binary.getLHS(), dimensions, symbols),
       b = applyAffine(binary.getRHS(), dimensions, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return a + b;
  case AffineExprKind::Mul:
    return a * b;
  case AffineExprKind::Mod:
    return modulo(a, b);
  case AffineExprKind::FloorDiv:
    return floorDiv(a, b);
  default:
    return -floorDiv(-a, b);
  }
}

} // namespace nautilus::import

#include "nautilus/Analysis/Ranges.h"

#include "nautilus/Analysis/LinearForm.h"
#include "nautilus/Analysis/Radix.h"

#include "llvm/Support/MathExtras.h"

namespace nautilus {
namespace {

using Wide = __int128;

Interval hullOf(std::initializer_list<Wide> values) {
  auto [low, high] = std::minmax(values);
  if (low < INT64_MIN || high > INT64_MAX)
    return {};
  return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Interval productOf(Interval a, Interval b) {
  return hullOf({Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
}

Interval quotientOf(Interval a, Interval b) {
  if (b.low < 0) {
    Wide most = std::max(-Wide{a.low}, Wide{a.high});
    return hullOf({-most, most});
  }
  auto divide = [](int64_t x, int64_t y) {
    return Wide{llvm::divideFloorSigned(x, std::max<int64_t>(y, 1))};
  };
  Wide byZero = b.low ? divide(a.low, b.low) : 0;
  return hullOf(
      {divide(a.low, b.low), divide(a.low, b.high), divide(a.high, b.low), divide(a.high, b.high), byZero});
}

class Intervals {
public:
  Interval of(Expr node) {
    if (node.domain() == Domain::Real)
      return {};
    if (std::optional<int64_t> value = node.asInteger())
      return {*value, *value};
    if (node.domain() == Domain::Bool)
      return {0, 1};
    if (auto found = known.find(node); found != known.end())
      return found->second;
    Interval range = compute(node);
    return known[node] = range;
  }

private:
  Interval compute(Expr node) {
    switch (node.kind()) {
    case Kind::Size:
      return {0, kLargestSize};
    case Kind::Index:
      return {0, std::clamp<int64_t>(of(node.bound()).high, 1, kLargestSize) - 1};
    case Kind::Read:
      return rangeOf(node.element());
    case Kind::Cast: {
      Interval inner = of(node.operand(0)), type = rangeOf(node.element());
      return inner.within(type) ? inner : type;
    }
    case Kind::Exact:
      return of(node.operand(0));
    case Kind::Argmax:
    case Kind::Argmin:
      return {-1, of(node.binders()[0]).high};
    default:
      return isElementwise(node.kind()) ? ofArithmetic(node) : Interval{};
    }
  }

  Interval ofArithmetic(Expr node) {
    Expr left = node.operand(node.is(Kind::Where)), right = node.operands().back();
    Interval a = of(left), b = of(right);
    switch (node.kind()) {
    case Kind::Add:
      return hullOf({Wide{a.low} + b.low, Wide{a.high} + b.high});
    case Kind::Sub:
      return hullOf({Wide{a.low} - b.high, Wide{a.high} - b.low});
    case Kind::Neg:
      return hullOf({-Wide{a.low}, -Wide{a.high}});
    case Kind::Abs:
      return hullOf({std::max({Wide{0}, Wide{a.low}, -Wide{a.high}}), std::max(-Wide{a.low}, Wide{a.high})});
    case Kind::Mul: {
      Interval counts = {0, kLargestSize}, product = productOf(a, b);
      bool isExtent = (left.is(Kind::Size) || right.is(Kind::Size)) && !node.contains(Kind::Read) &&
                      !left.isConstant() && !right.isConstant() && a.within(counts) && b.within(counts);
      return isExtent && !product.within(counts) ? counts : product;
    }
    case Kind::FloorDiv:
      return quotientOf(a, b);
    case Kind::Mod: {
      int64_t high = b.high > 0 ? b.high - 1 : 0;
      return {b.low < 0 ? b.low + 1 : 0, a.low >= 0 ? std::min(a.high, high) : high};
    }
    case Kind::Min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Kind::Max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Kind::Where:
      return {std::min(a.low, b.low), std::max(a.high, b.high)};
    default:
      return {};
    }
  }

  llvm::SmallDenseMap<Expr, Interval, 16> known;
};

/// Proves that a linear form is not negative, by putting its atoms' worst values in their place.
class Prover {
public:
  bool isAtLeast(Expr larger, Expr smaller, int64_t margin) {
    if (larger.domain() == Domain::Real || smaller.domain() == Domain::Real)
      return false;
    Interval a = intervals.of(larger), b = intervals.of(smaller);
    if (Wide{a.low} - b.high >= margin || (larger == smaller && margin <= 0))
      return true;
    if (!a.within(kModest) || !b.within(kModest))
      return false;
    LinearForm form = linearFormOf(larger);
    form.add(linearFormOf(smaller), -1);
    form.constant -= margin;
    return isNonNegative(form);
  }

private:
  /// Inside these, a step of the proof cannot wrap.
  static constexpr Interval kModest = {-(int64_t{1} << 61), int64_t{1} << 61};
  static constexpr Interval kSmall = {-(int64_t{1} << 30), int64_t{1} << 30};

  static bool isSmall(const LinearForm &form) {
    auto small = [](int64_t value) { return Interval{value, value}.within(kSmall); };
    return small(form.constant) && llvm::all_of(llvm::make_second_range(form.terms), small);
  }

  bool isNonNegative(const LinearForm &form) {
    if (!isSmall(form) || --fuel < 0)
      return false;
    Wide least = form.constant;
    for (auto [atom, coefficient] : form.terms) {
      Interval range = intervals.of(atom);
      least += Wide{coefficient} * (coefficient > 0 ? range.low : range.high);
    }
    if (least >= 0)
      return true;
    // Atoms that read indices go first, as their bounds may cancel against the others.
    llvm::SmallVector<Expr> atoms(llvm::make_first_range(form.terms));
    auto rank = [](Expr atom) { return std::pair(!atom.freeIndices().empty(), atom.depth()); };
    llvm::stable_sort(atoms, [&](Expr a, Expr b) { return rank(a) > rank(b); });
    return llvm::any_of(atoms, [&](Expr atom) { return holdsWithout(form, atom); });
  }

  bool holdsWithout(LinearForm rest, Expr atom) {
    int64_t coefficient = rest.coefficientOf(atom);
    rest.terms.erase(atom);
    auto holdsAt = [&](Expr value, int64_t offset = 0) {
      LinearForm form = rest, replacement = linearFormOf(value);
      if (!intervals.of(value).within(kModest) || !isSmall(replacement))
        return false;
      replacement.constant += offset;
      form.add(replacement, coefficient);
      return isNonNegative(form);
    };
    switch (atom.kind()) {
    case Kind::Index:
      return coefficient < 0 && holdsAt(atom.bound(), -1);
    case Kind::Mod:
      return coefficient < 0 && intervals.of(atom.operand(1)).low > 0 && holdsAt(atom.operand(1), -1);
    case Kind::FloorDiv: {
      // c * (a floordiv c) lies between a - (c - 1) and a.
      int64_t c = atom.operand(1).asInteger().value_or(0);
      if (c <= 0 || c > kSmall.high)
        return false;
      LinearForm scaled;
      scaled.add(rest, c);
      scaled.constant += c - 1;
      rest = scaled;
      return holdsAt(atom.operand(0), coefficient > 0 ? 1 - c : 0);
    }
    case Kind::Min:
    case Kind::Max:
      if (atom.is(Kind::Min) == (coefficient < 0))
        return holdsAt(atom.operand(0)) || holdsAt(atom.operand(1));
      return holdsAt(atom.operand(0)) && holdsAt(atom.operand(1));
    case Kind::Where:
      return holdsAt(atom.operand(1)) && holdsAt(atom.operand(2));
    default:
      return false;
    }
  }

  Intervals intervals;
  int fuel = 48;
};

} // namespace

Interval rangeOf(Element element) {
  switch (element) {
  case Element::I1:
    return {0, 1};
  case Element::I8:
    return {INT8_MIN, INT8_MAX};
  case Element::UI8:
    return {0, UINT8_MAX};
  case Element::I32:
    return {INT32_MIN, INT32_MAX};
  default:
    return {};
  }
}

Interval rangeOf(Expr integer) { return Intervals().of(integer); }

bool isProvablyLessEqual(Expr a, Expr b) { return Prover().isAtLeast(b, a, 0); }
bool isProvablyLess(Expr a, Expr b) { return Prover().isAtLeast(b, a, 1); }
bool isProvablyNonNegative(Expr integer) {
  return isProvablyLessEqual(Expr::integer(integer.getContext(), 0), integer);
}
bool isProvablyInside(Expr subscript, Expr dimension) {
  if (subscript.is(Kind::Index) && subscript.bound() == dimension)
    return true;
  return (isProvablyNonNegative(subscript) && isProvablyLess(subscript, dimension)) ||
         (subscript.contains(Kind::Size) && isInsideByDigits(subscript, dimension));
}

} // namespace nautilus

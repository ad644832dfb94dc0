#include "nautilus/Analysis/Masks.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

using namespace mlir;

namespace nautilus {
namespace {

/// Two values inside this can be added or subtracted without wrapping.
constexpr Interval kModest = {-(int64_t{1} << 61), int64_t{1} << 61};
/// Data of a wider type is tested against this at run time.
constexpr Interval kUsualData = {-(int64_t{1} << 48), int64_t{1} << 48};

bool isModest(Expr integer) { return rangeOf(integer).within(kModest); }

/// While `valid` holds, an expression does not wrap and stays between `low` and `high`, both included.
struct Span {
  Expr low, high, valid;
  explicit operator bool() const { return static_cast<bool>(low); }
};

class TileIntervals {
public:
  TileIntervals(MLIRContext *context, ArrayRef<IndexTile> tiles)
      : yes(Expr::boolean(context, true)), no(Expr::boolean(context, false)), tiles(tiles) {}

  Span spanOf(Expr node) {
    if (auto found = spans.find(node); found != spans.end())
      return found->second;
    Span span;
    if (node.domain() != Domain::Real) {
      if (!isUniform(node))
        span = ofStructure(node);
      if (!span || !isModest(span.low) || !isModest(span.high))
        span = ofData(node);
    }
    return spans[node] = span;
  }

  Expr throughout(Expr condition, bool truth) {
    if (Expr known = verdicts[truth].lookup(condition))
      return known;
    Expr verdict = judge(condition, truth);
    return verdicts[truth][condition] = verdict;
  }

  const Expr yes, no;

private:
  const IndexTile *tileOf(Expr index) const {
    const auto *found = llvm::find_if(tiles, [&](const IndexTile &tile) { return tile.index == index; });
    return found == tiles.end() ? nullptr : found;
  }

  static bool readsState(Expr node) { return node.contains(Kind::State) || node.contains(Kind::Previous); }

  bool isUniform(Expr node) const {
    return !readsState(node) && llvm::all_of(node.freeIndices(), [&](Expr index) {
      const IndexTile *tile = tileOf(index);
      return tile && tile->extent == 1;
    });
  }

  /// The reduction of `node` over the tiles' rows; null if it varies in any other way, or is dear.
  Expr scan(Kind reduction, Expr node) const {
    if (isUniform(node))
      return node;
    bool isDear = false;
    forEachNode(node, [&](Expr below) { isDear |= isReduction(below.kind()); });
    if (isDear || readsState(node))
      return {};
    SmallVector<Expr> rows, lanes, points;
    Expr inside = yes;
    for (Expr index : node.freeIndices()) {
      const IndexTile *tile = tileOf(index);
      if (tile && tile->extent == 1)
        continue;
      std::string name = (index.label() + kScanSuffix).str();
      if (!tile || !tile->isRow ||
          llvm::any_of(tiles, [&](const IndexTile &other) { return other.index.label() == name; }))
        return {};
      rows.push_back(index);
      lanes.push_back(Expr::index(name, integerLike(index, tile->extent)));
      points.push_back(tile->first + lanes.back());
      inside = both(inside, less(points.back(), index.bound()));
    }
    Expr identity = identityOf(reduction, node.domain(), node.getContext());
    return Expr::reduce(reduction, lanes, where(inside, substitute(node, rows, points), identity));
  }

  Span ofData(Expr node) const {
    node = promote(node, Domain::Int);
    Expr low = scan(Kind::MinOf, node), high = scan(Kind::MaxOf, node);
    if (!low)
      return {};
    Interval range = rangeOf(node);
    bool isUsual = range.within(kUsualData);
    if (isUsual && low == node)
      return {node, node, yes};
    if (!isUsual)
      range = kUsualData;
    // Clamping tells later steps the range, which a reduction hides.
    Expr least = integerLike(node, range.low), most = integerLike(node, range.high);
    return {maximum(minimum(low, most), least), maximum(minimum(high, most), least),
            isUsual ? yes : both(lessEqual(least, low), lessEqual(high, most))};
  }

  Span ofIndex(Expr index) const {
    const IndexTile *tile = tileOf(index);
    if (!tile)
      return {integerLike(index, 0), index.bound() - 1, yes};
    Expr last = tile->first + (tile->extent - 1);
    return {tile->first, tile->isRow ? minimum(last, index.bound() - 1) : last, yes};
  }

  Span ofStructure(Expr node) {
    if (node.is(Kind::Index))
      return ofIndex(node);
    if (!isElementwise(node.kind()) || node.domain() != Domain::Int || node.is(Kind::Cast))
      return {};
    Expr right = node.operands().back(), zero = integerLike(node, 0);
    Span a = spanOf(node.operand(node.is(Kind::Where))), b = spanOf(right);
    if (!a || !b)
      return {};
    Expr valid = both(a.valid, b.valid);
    int64_t constant = right.asInteger().value_or(0);
    switch (node.kind()) {
    case Kind::Add:
      return {a.low + b.low, a.high + b.high, valid};
    case Kind::Sub:
      return {a.low - b.high, a.high - b.low, valid};
    case Kind::Neg:
      return {-a.high, -a.low, valid};
    case Kind::Abs:
      return {maximum(zero, maximum(a.low, -a.high)), maximum(-a.low, a.high), valid};
    case Kind::Mul: {
      std::array corners = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
      if (!llvm::all_of(corners, isModest))
        return {};
      return {minimum(minimum(corners[0], corners[1]), minimum(corners[2], corners[3])),
              maximum(maximum(corners[0], corners[1]), maximum(corners[2], corners[3])), valid};
    }
    case Kind::FloorDiv:
      if (b.low != b.high || !isProvablyNonNegative(b.low))
        return {};
      return {floorDiv(a.low, b.low), floorDiv(a.high, b.low), valid};
    case Kind::Mod: {
      if (constant <= 0 || scan(Kind::MinOf, node))
        return {};
      return {zero, right - 1, yes};
    }
    case Kind::Min:
      return {minimum(a.low, b.low), minimum(a.high, b.high), valid};
    case Kind::Max:
      return {maximum(a.low, b.low), maximum(a.high, b.high), valid};
    case Kind::Where:
      if (scan(Kind::MinOf, node))
        return {};
      return {minimum(a.low, b.low), maximum(a.high, b.high), valid};
    default:
      return {};
    }
  }

  Expr judge(Expr condition, bool truth) {
    if (condition.domain() != Domain::Bool)
      return no;
    if (condition.is(Kind::Not))
      return throughout(condition.operand(0), !truth);
    if (condition.is(Kind::And) || condition.is(Kind::Or)) {
      Expr a = throughout(condition.operand(0), truth), b = throughout(condition.operand(1), truth);
      return condition.is(Kind::And) == truth ? both(a, b) : either(a, b);
    }
    if (condition.kind() >= Kind::Less && condition.kind() <= Kind::Equal && !isUniform(condition)) {
      Span a = spanOf(condition.operand(0)), b = spanOf(condition.operand(1));
      if (a && b)
        return both(both(a.valid, b.valid), compare(condition.kind(), a, b, truth));
    }
    Expr scanned = scan(Kind::All, truth ? condition : Expr::apply(Kind::Not, condition));
    return scanned ? scanned : no;
  }

  static Expr compare(Kind comparison, const Span &a, const Span &b, bool truth) {
    if (comparison == Kind::Less)
      return truth ? less(a.high, b.low) : lessEqual(b.high, a.low);
    if (comparison == Kind::LessEqual)
      return truth ? lessEqual(a.high, b.low) : less(b.high, a.low);
    return truth ? both(lessEqual(a.high, b.low), lessEqual(b.high, a.low))
                 : either(less(a.high, b.low), less(b.high, a.low));
  }

  ArrayRef<IndexTile> tiles;
  DenseMap<Expr, Span> spans;
  std::array<DenseMap<Expr, Expr>, 2> verdicts;
};

/// Solves a condition for one index, by undoing monotonic functions from the outside in.
class RangeSolver {
public:
  RangeSolver(Expr index, ArrayRef<IndexTile> tiles)
      : intervals(index.getContext(), tiles), index(index), whole{integerLike(index, 0), index.bound()} {}

  IndexRange solve(Expr condition, bool truth) {
    if (condition.domain() != Domain::Bool || --fuel < 0)
      return whole;
    if (!condition.dependsOn(index))
      return choose(intervals.throughout(condition, !truth), {whole.end, whole.begin}, whole);
    if (condition.is(Kind::Not))
      return solve(condition.operand(0), !truth);
    if (condition.is(Kind::And) || condition.is(Kind::Or))
      return join(condition.is(Kind::And) == truth, solve(condition.operand(0), truth),
                  solve(condition.operand(1), truth));
    if (condition.kind() < Kind::Less || condition.kind() > Kind::Equal)
      return whole;

    Span a = intervals.spanOf(condition.operand(0)), b = intervals.spanOf(condition.operand(1));
    if (!a || !b || (condition.is(Kind::Equal) && !truth))
      return whole;
    valid = both(a.valid, b.valid);
    Expr difference = Expr::apply(Kind::Sub, condition.operands());
    Expr limit = integerLike(index, !condition.is(Kind::Equal) && condition.is(Kind::Less) == truth ? -1 : 0);
    IndexRange range = atMost(difference, truth ? 1 : -1, limit);
    if (condition.is(Kind::Equal))
      range = join(true, range, atMost(difference, -1, limit));
    return choose(valid, range, whole);
  }

private:
  static IndexRange choose(Expr condition, IndexRange a, IndexRange b) {
    return {where(condition, a.begin, b.begin), where(condition, a.end, b.end)};
  }

  static IndexRange join(bool intersect, IndexRange a, IndexRange b) {
    if (intersect)
      return {maximum(a.begin, b.begin), minimum(a.end, b.end)};
    return {minimum(a.begin, b.begin), maximum(a.end, b.end)};
  }

  /// Where `sign * node <= limit` can hold.
  IndexRange atMost(Expr node, int64_t sign, Expr limit) {
    LinearForm rest = linearFormOf(node);
    SmallVector<Expr> atoms;
    llvm::copy_if(llvm::make_first_range(rest.terms), std::back_inserter(atoms),
                  [&](Expr atom) { return atom.dependsOn(index); });
    if (atoms.size() != 1 || !isModest(limit) || --fuel < 0)
      return whole;
    int64_t coefficient = rest.coefficientOf(atoms[0]);
    rest.terms.erase(atoms[0]);
    Span others = intervals.spanOf(rest.toExpr(index.getContext()));
    if (!others || !Interval{coefficient, coefficient}.within(kModest))
      return whole;
    valid = both(valid, others.valid);
    limit = floorDiv(sign > 0 ? limit - others.low : limit + others.high, std::abs(coefficient));
    return isModest(limit) ? atomAtMost(atoms[0], coefficient > 0 ? sign : -sign, limit) : whole;
  }

  IndexRange atomAtMost(Expr atom, int64_t sign, Expr limit) {
    if (atom == index)
      return sign > 0 ? IndexRange{whole.begin, limit + 1} : IndexRange{-limit, whole.end};
    switch (atom.kind()) {
    case Kind::FloorDiv: {
      int64_t divisor = atom.operand(1).asInteger().value_or(0);
      if (divisor <= 0 || divisor > kModest.high || !isModest(limit * divisor))
        return whole;
      return atMost(atom.operand(0), sign, limit * divisor + (sign > 0 ? divisor - 1 : 0));
    }
    case Kind::Abs:
      return sign > 0 ? join(true, atMost(atom.operand(0), 1, limit), atMost(atom.operand(0), -1, limit))
                      : whole;
    case Kind::Min:
    case Kind::Max:
      return join(atom.is(Kind::Max) == (sign > 0), atMost(atom.operand(0), sign, limit),
                  atMost(atom.operand(1), sign, limit));
    default:
      return whole;
    }
  }

  TileIntervals intervals;
  Expr index, valid;
  IndexRange whole;
  int fuel = 256;
};

} // namespace

Expr holdsThroughout(Expr condition, bool truth, ArrayRef<IndexTile> tiles) {
  return TileIntervals(condition.getContext(), tiles).throughout(condition, truth);
}

IndexRange liveRange(Expr condition, Expr index, ArrayRef<IndexTile> tiles) {
  return RangeSolver(index, tiles).solve(condition, true);
}

} // namespace nautilus

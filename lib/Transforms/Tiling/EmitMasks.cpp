// `where`, and the shortcuts that spare a tile its mask.
#include "Emitter.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

using namespace mlir;
using namespace nautilus::tile;

namespace nautilus::tiling {
namespace {

/// A comparison, as `index < limit` if it is an upper limit, and else as `limit <= index`.
struct Limit {
  Expr limit;
  bool isUpper;
};

std::optional<Limit> limitOn(Expr index, Expr condition) {
  bool negated = condition.is(Kind::Not);
  Expr test = negated ? condition.operand(0) : condition;
  auto cannotWrap = [](Expr side) { return rangeOf(side).within({-(int64_t{1} << 60), int64_t{1} << 60}); };
  if ((!test.is(Kind::Less) && !test.is(Kind::LessEqual)) || !llvm::all_of(test.operands(), cannotWrap) ||
      test.contains(Kind::State))
    return std::nullopt;
  std::optional<Affine> difference = affineIn(Expr::apply(Kind::Sub, test.operands()), index);
  if (!difference || (difference->stride != 1 && difference->stride != -1) || !cannotWrap(difference->rest))
    return std::nullopt;
  // The test is `stride * index + rest < 0`.
  Expr rest = difference->rest - static_cast<int64_t>(test.is(Kind::LessEqual));
  bool rises = difference->stride == 1;
  return Limit{rises ? -rest : rest + 1, rises != negated};
}

} // namespace

/// All limits on one side of the innermost index join into one, which each point's place in the tile is
/// compared with in 32 bits.
Value Emitter::emitConjunction(ArrayRef<Expr> conditions) {
  auto innermost = llvm::find_if(llvm::reverse(tiles), [&](const IndexTile &tile) {
    return tile.extent > 1 && llvm::any_of(conditions, [&](Expr e) { return e.dependsOn(tile.index); });
  });
  IndexTile tile = innermost == tiles.rend() ? IndexTile() : *innermost;
  Value all = emit(Expr::boolean(builder.getContext(), true));
  auto require = [&](Value condition) { all = builder.map(Kind::And, {all, condition}); };
  Expr lower, upper;
  for (Expr condition : conditions) {
    std::optional<Limit> found = tile.index ? limitOn(tile.index, condition) : std::nullopt;
    if (!found)
      require(emit(condition, Domain::Bool));
    else if (found->isUpper)
      upper = upper ? Expr::apply(Kind::Min, {upper, found->limit}) : found->limit;
    else
      lower = lower ? Expr::apply(Kind::Max, {lower, found->limit}) : found->limit;
  }
  // The cast saturates, which keeps the order.
  auto narrow = [&](Value value) { return builder.convert(value, builder.getI32Type()); };
  auto lanes = [&] { return narrow(emitPosition({integerLike(tile.index, 0), tile.index})); };
  auto offsetOf = [&](Expr limit) { return narrow(emit(Expr::apply(Kind::Sub, {limit, tile.first}))); };
  if (lower)
    require(builder.map(Kind::LessEqual, {offsetOf(lower), lanes()}));
  if (upper)
    require(builder.map(Kind::Less, {lanes(), offsetOf(upper)}));
  return all;
}

/// A mask is a `where` with a constant branch. The other branch serves alone in a tile that is all in.
Value Emitter::emitWhere(Expr where, function_ref<Value(Expr)> emitBranch) {
  auto fillRank = [](Expr branch) {
    return !branch.isConstant() ? 0 : std::isfinite(*branch.asReal()) ? 1 : 2;
  };

  bool isScan = llvm::any_of(where.freeIndices(), [](Expr e) { return e.label().ends_with(kScanSuffix); });
  if (isScan || (!fillRank(where.operand(1)) && !fillRank(where.operand(2)))) {
    Value a = emitBranch(where.operand(1)), b = emitBranch(where.operand(2));
    return builder.map(Kind::Where, {emit(where.operand(0), Domain::Bool), a, b});
  }

  // Masks with one fill merge, whichever way round each is written.
  Expr fill = where.operand(fillRank(where.operand(1)) > fillRank(where.operand(2)) ? 1 : 2), kept = where;
  SmallVector<Expr> conditions;
  while (kept.is(Kind::Where) && kept.domain() == where.domain() &&
         llvm::is_contained(kept.operands().drop_front(), fill)) {
    bool keepsFirst = kept.operand(2) == fill;
    llvm::append_range(conditions,
                       conjunctsOf(keepsFirst ? kept.operand(0) : Expr::apply(Kind::Not, kept.operand(0))));
    kept = kept.operand(keepsFirst ? 1 : 2);
  }

  SmallVector<Expr> always, atEdges;
  Expr allIn = Expr::boolean(builder.getContext(), true);
  for (Expr condition : conditions) {
    Expr verdict = holdsThroughout(condition, true, tiles);
    if (verdict.asInteger() == 0 || axesOf(emit(condition, Domain::Bool)).empty()) {
      always.push_back(condition);
    } else if (!verdict.isConstant()) {
      atEdges.push_back(condition);
      allIn = both(allIn, verdict);
    }
  }
  Value value = emitBranch(kept), filler = emitBranch(fill);
  value = builder.map(Kind::Where, {emitConjunction(always), value, filler});
  if (atEdges.empty())
    return value;
  Value mask = emitConjunction(atEdges);
  auto masked = [&] { return SmallVector<Value>{builder.map(Kind::Where, {mask, value, filler})}; };
  return builder.shortcut(emit(allIn), value, masked).front();
}

} // namespace nautilus::tiling

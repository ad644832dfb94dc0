// Loops over tiles, with the bounds that their masks allow.
#include "Emitter.h"

#include "nautilus/Analysis/Simplify.h"

using namespace mlir;

namespace nautilus::tiling {

static bool isOneTile(const Iteration &iteration, size_t level, int64_t extent) {
  int64_t bound = iteration.indices[level].bound().asInteger().value_or(0);
  return bound >= 1 && bound <= extent && (level > 0 || (!iteration.begin && !iteration.end));
}

bool Emitter::isOneTrip(const Iteration &iteration) const {
  return llvm::all_of(llvm::seq(iteration.indices.size()), [&](size_t level) {
    return isOneTile(iteration, level, extentOf(iteration.indices[level]));
  });
}

/// Adds the expressions whose least is `end`.
static void addLimits(Expr end, SmallVectorImpl<Expr> &limits) {
  if (end.is(Kind::Min)) {
    addLimits(end.operand(0), limits);
    addLimits(end.operand(1), limits);
  } else if (!llvm::is_contained(limits, end)) {
    limits.push_back(end);
  }
}

SmallVector<Value> Emitter::emitLoops(const Iteration &iteration, ValueRange carried, Trip trip) {
  return emitLevel(iteration, 0, carried, {}, trip);
}

SmallVector<Value> Emitter::emitLevel(const Iteration &iteration, size_t level, ValueRange carried,
                                      SmallVector<Expr> inside, Trip trip) {
  if (level == iteration.indices.size())
    return trip(carried, inside);
  Expr index = iteration.indices[level], zero = integerLike(index, 0);
  int64_t extent = extentOf(index);

  // Tiles count from `origin`. A narrowing that differs between the rows of a tile is a mask instead.
  Expr origin = zero, live = iteration.live ? iteration.live : Expr::boolean(index.getContext(), true);
  auto addMask = [&](Expr condition) {
    inside.push_back(condition);
    live = Expr::apply(Kind::And, {live, condition});
  };
  SmallVector<Expr> limits = {index.bound()};
  if (level == 0 && iteration.begin) {
    if (axesOfReads(iteration.begin).empty())
      origin = maximum(iteration.begin, zero);
    else
      addMask(Expr::apply(Kind::LessEqual, {iteration.begin, index}));
  }
  if (level == 0 && iteration.end) {
    if (axesOfReads(iteration.end).empty())
      addLimits(iteration.end, limits);
    else
      addMask(Expr::apply(Kind::Less, {index, iteration.end}));
  }
  Expr end = index.bound();
  for (Expr limit : limits) {
    end = minimum(end, limit);
    if (!isMultipleOf(limit - origin, extent))
      inside.push_back(Expr::apply(Kind::Less, {index, limit}));
  }

  Expr count = ceilDiv(index.bound(), extent);
  if (isOneTile(iteration, level, extent)) {
    Scope scope(*this);
    open(index, zero, zero, count, iteration.isRows);
    return emitLevel(iteration, level + 1, carried, inside, trip);
  }

  IndexRange range = liveRange(live, index, tiles);
  Expr first = maximum(range.begin, origin), last = minimum(range.end, end);
  if (iteration.live && (first != origin || last != end))
    emitRemark(builder.getLoc()) << "the loop over '" << index.label() << "' visits only the tiles where "
                                 << toString(iteration.live) << " can hold";
  Value lower = emit(floorDiv(first - origin, extent)), upper = emit(ceilDiv(last - origin, extent));
  auto body = [&](OpBuilder &nested, Location, Value number, ValueRange arguments) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(nested.getInsertionBlock());
    Scope scope(*this);
    Expr counter = Expr::index((index.label() + " trip").str(), count);
    bind(counter, number);
    open(index, origin, counter, count, iteration.isRows);
    scf::YieldOp::create(builder, emitLevel(iteration, level + 1, arguments, inside, trip));
  };
  OpBuilder outer = builder;
  Value step = builder.integer(1);
  return scf::ForOp::create(outer, builder.getLoc(), lower, upper, step, carried, body).getResults();
}

} // namespace nautilus::tiling

// Reductions and products. Both keep a block of rows by vectors in registers while they run over the reduced
// axes. A scope computes nothing twice, so in a product the rows share one factor's loads and the vectors
// share the other's: that is the usual microkernel.
#include "Emitter.h"

#include "nautilus/Analysis/Simplify.h"

#include <cmath>

using namespace mlir;

namespace nautilus::cpu {

static constexpr int64_t kTermsBetweenPrefetches = 32;

class Emitter::Reduction {
public:
  Reduction(Emitter &emitter, Operation *op)
      : emitter(emitter), code(emitter.code), plan(emitter.plan), op(op), dot(dyn_cast<tile::DotOp>(op)),
        result(op->getResult(0)), kind(dot ? Kind::Sum : cast<tile::ReduceOp>(op).getReduction()),
        block(plan.registerBlockOf(op)) {
    Axes axes = tile::allAxesOf(op->getOperands());
    points = pointsOf(axes);
    vectorAxis = *tile::findAxis(axes, plan.vectorAxisOf(axes));
    for (Axis axis : without(without(axes, vectorAxis.name), block.rowAxis))
      (hasAxis(result, axis.name) ? outer : reduced).push_back(axis);
  }

  /// Gives the result, if it is a scalar.
  Value emit() {
    emitter.forEachPoint(outer, {}, [&](const Point &point) {
      if (!block.rowAxis)
        return emitRows(point, 1);
      emitter.forEachBlock(*tile::findAxis(tile::axesOf(result), block.rowAxis), block.rows, point,
                           [&](const Point &corner, int64_t rows) { emitRows(corner, rows); });
    });
    return scalar;
  }

private:
  void emitRows(const Point &point, int64_t rows) {
    if (!hasAxis(result, vectorAxis.name))
      return reduceAcrossLanes(point, rows);
    emitter.forEachBlock(vectorAxis, block.vectors * plan.lanes, point,
                         [&](const Point &corner, int64_t length) {
                           reduceInLanes(corner, rows, llvm::divideCeil(length, plan.lanes));
                         });
  }

  Point pointOf(const Point &corner, int64_t row, int64_t vector) const {
    return shifted(shifted(corner, block.rowAxis, row), vectorAxis.name, vector * plan.lanes);
  }

  Value identity() {
    Number like = code.of(arith::ConstantOp::create(code, code.getZeroAttr(tile::elementTypeOf(result))));
    if (kind != Kind::MaxOf && kind != Kind::MinOf)
      return code.splat(like.constant(kind == Kind::Prod || kind == Kind::All ? 1 : 0));
    bool least = kind == Kind::MaxOf;
    if (like.isReal())
      return code.splat(like.constant(least ? -INFINITY : INFINITY));
    if (like.width() == 1)
      return code.splat(like.constant(least ? 0 : 1));
    return code.splat(like.constant(least ? llvm::minIntN(like.width()) : llvm::maxIntN(like.width())));
  }

  Value combine(Value a, Value b) { return emitter.apply(combinerOf(kind), {a, b}); }

  Value accumulate(Value sum, const Point &point, Scope &scope) {
    Value input = op->getOperand(0);
    auto map = input.getDefiningOp<tile::MapOp>();
    if (dot || (kind == Kind::Sum && map && map.getFunction() == Kind::Mul && plan.isFused(input))) {
      Operation *product = dot ? op : map;
      return emitter.apply(Kind::Fma, {emitter.elementAt(product->getOperand(0), point, scope),
                                       emitter.elementAt(product->getOperand(1), point, scope), sum});
    }
    if (plan.keptBy(input) != op)
      return combine(sum, emitter.elementAt(input, point, scope));
    Value term = emitter.compute(input.getDefiningOp(), point, scope);
    write(input, point, term);
    return combine(sum, term);
  }

  void write(Value tile, const Point &point, Value value) {
    if (isTile(tile))
      code.store(value, emitter.addressOf(emitter.memoryAt(plan.placementOf(tile), tile.getType()), point));
    else
      scalar = value;
  }

  /// Runs over the reduced axes, and pauses now and then to prefetch.
  Values forEachTerm(const Point &corner, const Values &sums, int64_t results,
                     function_ref<Values(const Point &, Values)> body) {
    if (reduced.empty() || !emitter.isPrefetching())
      return emitter.forEachPoint(reduced, corner, sums, body);
    Axis inner = reduced.back();
    int64_t stretch = inner.extent % kTermsBetweenPrefetches ? inner.extent : kTermsBetweenPrefetches;
    return emitter.forEachPoint(
        ArrayRef(reduced).drop_back(), corner, sums, [&](Point point, const Values &running) {
          auto runStretch = [&](Number first, const Values &before) {
            emitter.prefetch(results * stretch / points);
            return code.loop(first, first + stretch, code.index(1), before,
                             [&](Number position, Values carried) {
                               point[inner.name] = {position};
                               return body(point, std::move(carried));
                             });
          };
          return code.loop(code.index(0), code.index(inner.extent), code.index(stretch), running, runStretch);
        });
  }

  /// Each lane is a result of its own.
  void reduceInLanes(const Point &corner, int64_t rows, int64_t vectors) {
    auto nth = [&](const Point &point, int64_t n) { return pointOf(point, n / vectors, n % vectors); };
    Values sums(rows * vectors, identity());
    sums = forEachTerm(corner, sums, rows * vectors * plan.lanes, [&](const Point &point, Values running) {
      Scope scope{vectorAxis.name};
      for (auto [n, sum] : llvm::enumerate(running))
        sum = accumulate(sum, nth(point, n), scope);
      return running;
    });
    // The accumulator comes last, so that each term is rounded against its own tile's sum and not the total.
    Scope end{vectorAxis.name};
    for (auto [n, sum] : llvm::enumerate(sums))
      if (dot)
        sum = combine(emitter.elementAt(dot.getAccumulator(), nth(corner, n), end), sum);
    for (auto [n, sum] : llvm::enumerate(sums))
      write(result, nth(corner, n), sum);
  }

  /// Adds in `length` elements of each row from `base` on.
  Values accumulateStretch(Point point, Number base, int64_t length, Values sums) {
    if (length)
      emitter.prefetch(length * std::ssize(sums) / points / block.vectors);
    point[vectorAxis.name] = {base, block.vectors * plan.lanes};
    Scope scope{vectorAxis.name};
    for (auto [n, sum] : llvm::enumerate(sums)) {
      int64_t row = n / block.vectors, vector = n % block.vectors, left = length - vector * plan.lanes;
      if (left <= 0)
        continue;
      Value next = accumulate(sum, pointOf(point, row, vector), scope);
      if (left < plan.lanes)
        next = select(code.laneMask(code.index(0), code.index(left)), code.of(next), code.of(sum));
      sum = next;
    }
    return sums;
  }

  /// Each row is one result.
  void reduceAcrossLanes(const Point &corner, int64_t rows) {
    int64_t step = block.vectors * plan.lanes, whole = vectorAxis.extent / step * step;
    Values sums(rows * block.vectors, identity());
    sums = emitter.forEachPoint(reduced, corner, sums, [&](const Point &point, Values running) {
      running = code.loop(
          code.index(0), code.index(whole), code.index(step), running,
          [&](Number base, const Values &inner) { return accumulateStretch(point, base, step, inner); });
      return accumulateStretch(point, code.index(whole), vectorAxis.extent - whole, running);
    });
    Scope scope;
    for (int64_t row = 0; row < rows; ++row) {
      Value sum = sums[row * block.vectors];
      for (int64_t vector = 1; vector < block.vectors; ++vector)
        sum = combine(sum, sums[row * block.vectors + vector]);
      for (int64_t half = plan.lanes / 2; half; half /= 2)
        sum = combine(sum, code.shuffle(sum, sum, [&](int64_t lane) { return lane ^ half; }));
      sum = LLVM::ExtractElementOp::create(code, sum, code.index(0));
      Point point = pointOf(corner, row, 0);
      write(result, point, dot ? combine(emitter.elementAt(dot.getAccumulator(), point, scope), sum) : sum);
    }
  }

  Emitter &emitter;
  Code &code;
  const Plan &plan;
  Operation *op;
  tile::DotOp dot;
  Value result, scalar;
  Kind kind;
  RegisterBlock block;
  Axis vectorAxis;
  Axes outer, reduced;
  double points;
};

void Emitter::emitReduction(Operation *op) {
  Value input = op->getOperand(0);
  if (!isTile(input))
    return define(op->getResults(), scalars.at(input));
  Value scalar = Reduction(*this, op).emit();
  if (plan.keptBy(input) == op)
    define(input, {});
  define(op->getResults(), scalar);
}

} // namespace nautilus::cpu

// Loop nests that write a tile into the scratch, point by point.
#include "Emitter.h"

using namespace mlir;

namespace nautilus::cpu {

Values Emitter::forEachPoint(ArrayRef<Axis> axes, Point point, Values carried,
                             function_ref<Values(const Point &, Values)> body) {
  if (axes.empty())
    return body(point, std::move(carried));
  return code.loop(code.index(0), limitOf(axes[0]), code.index(1), carried,
                   [&](Number position, Values inner) {
                     point[axes[0].name] = {position};
                     return forEachPoint(axes.drop_front(), point, std::move(inner), body);
                   });
}

void Emitter::forEachPoint(ArrayRef<Axis> axes, const Point &point, function_ref<void(const Point &)> body) {
  forEachPoint(axes, point, {}, [&](const Point &inner, const Values &) {
    body(inner);
    return Values();
  });
}

void Emitter::forEachBlock(Axis axis, int64_t step, Point point,
                           function_ref<void(const Point &, int64_t)> body) {
  int64_t whole = axis.extent / step * step;
  auto run = [&](Number base, int64_t length) {
    point[axis.name] = {base, step};
    body(point, length);
  };
  if (whole)
    code.loop(code.index(0), atMost(limitOf(axis), whole), step, [&](Number base) { run(base, step); });
  if (whole < axis.extent)
    code.branch(limitOf(axis) > whole, [&] { run(code.index(whole), axis.extent - whole); });
}

void Emitter::fill(const Memory &to, int64_t interleaving,
                   function_ref<Value(const Point &, Scope &)> value) {
  Axis unit = *tile::findAxis(to.axes, to.unit);
  forEachPoint(without(to.axes, to.unit), {}, [&](const Point &row) {
    forEachBlock(unit, interleaving * plan.lanes, row, [&](const Point &block, int64_t length) {
      prefetch(length / pointsOf(to.axes));
      // All loads come before any store, as the tile may overwrite one that it reads.
      Scope scope{to.unit};
      Values vectors;
      for (int64_t lane = 0; lane < length; lane += plan.lanes)
        vectors.push_back(value(shifted(block, to.unit, lane), scope));
      for (auto [n, vector] : llvm::enumerate(vectors))
        code.store(vector, addressOf(to, shifted(block, to.unit, n * plan.lanes)));
    });
  });
}

void Emitter::assign(const Placement &to, Value tile) {
  if (!plan.isAlreadyAt(tile, to))
    fill(memoryAt(to, tile.getType()), plan.interleavingOf(plan.coneOf(tile)),
         [&](const Point &point, Scope &scope) { return elementAt(tile, point, scope); });
}

void Emitter::copy(const Memory &to, const Memory &from) {
  if (to.unit != from.unit)
    return transpose(to, from);
  fill(to, plan.panelVectors,
       [&](const Point &point, Scope &) { return code.load(addressOf(from, point), from.element, true); });
}

/// Swaps the off-diagonal halves of the square, then those of each quarter, and so on.
static void transposeSquare(Code &code, MutableArrayRef<Value> rows) {
  for (int64_t half = code.lanes / 2; half; half /= 2) {
    for (int64_t i = 0; i < code.lanes; ++i) {
      if (i & half)
        continue;
      Value a = rows[i], b = rows[i + half];
      rows[i] =
          code.shuffle(a, b, [&](int64_t lane) { return lane & half ? code.lanes + lane - half : lane; });
      rows[i + half] =
          code.shuffle(a, b, [&](int64_t lane) { return lane & half ? code.lanes + lane : lane + half; });
    }
  }
}

void Emitter::transpose(const Memory &to, const Memory &from) {
  Axis down = *tile::findAxis(to.axes, to.unit), across = *tile::findAxis(to.axes, from.unit);
  // Rows past the end of an axis stand on its last row.
  auto row = [&](Point corner, Axis axis, int64_t n) {
    if (axis.extent % plan.lanes == 0)
      return shifted(corner, axis.name, n);
    corner[axis.name] = {atMost(code.of(corner[axis.name].base) + n, axis.extent - 1)};
    return corner;
  };
  auto square = [&](const Point &corner) {
    prefetch(plan.lanes * plan.lanes / pointsOf(to.axes));
    Values rows;
    for (int64_t n = 0; n < plan.lanes; ++n)
      rows.push_back(code.toStored(code.load(addressOf(from, row(corner, down, n)), from.element, true)));
    transposeSquare(code, rows);
    // Backwards, so that the true last row is written after those that stand on it.
    for (int64_t n = std::min(plan.lanes, across.extent); n--;)
      code.store(rows[n], addressOf(to, row(corner, across, n)));
  };
  forEachPoint(without(without(to.axes, down.name), across.name), {}, [&](Point point) {
    code.loop(code.index(0), limitOf(down), plan.lanes, [&](Number top) {
      code.loop(code.index(0), limitOf(across), plan.lanes, [&](Number left) {
        point[down.name] = {top, plan.lanes};
        point[across.name] = {left, plan.lanes};
        square(point);
      });
    });
  });
}

} // namespace nautilus::cpu

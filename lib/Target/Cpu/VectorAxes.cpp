// Which way the vectors of each nest run. One ranking of the axes serves the whole kernel, so tiles with the
// same axes have the same layout, and can overwrite each other. The ranking is searched for the fewest idle
// lanes, transposes and sums across lanes.
#include "Plan.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace nautilus::cpu {
namespace {

// In instructions for each vector.
constexpr double kTransposeCost = 8, kAcrossLanesCost = 10;
constexpr double kUnknownTrips = 16;
/// A dearer term hides its loads, and needs the registers.
constexpr double kCheapTermCost = 6;
/// A factor that meets more rows than this is packed before a product reads it.
constexpr double kRowsWithoutPacking = 12;

double runsOf(Block *block) {
  double runs = 1;
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto low = getConstantIntValue(loop.getLowerBound()), high = getConstantIntValue(loop.getUpperBound());
      auto step = getConstantIntValue(loop.getStep());
      runs *= low && high && step ? std::max(1.0, (1.0 * *high - *low) / *step) : kUnknownTrips;
    }
  }
  return runs;
}

/// The points of the axes, with these rounded up to whole vectors.
double paddedPoints(ArrayRef<Axis> axes, ArrayRef<AxisName> padded, int64_t lanes) {
  Axes rounded(axes);
  for (Axis &axis : rounded)
    if (llvm::is_contained(padded, axis.name))
      axis.extent = roundUp(axis.extent, lanes);
  return pointsOf(rounded);
}

/// The longest axis of a reduction's result along which no source's vectors change, as in a table of
/// distances. Its rows can share them, as a product's do.
Axis sharingAxisOf(Value result, ArrayRef<Value> sources, AxisName vectorAxis) {
  Axis longest{nullptr, 1};
  for (Axis axis : hasAxis(result, vectorAxis) ? tile::axesOf(result) : ArrayRef<Axis>())
    if (axis.name != vectorAxis && axis.extent > longest.extent && llvm::none_of(sources, [&](Value source) {
          return hasAxis(source, vectorAxis) && hasAxis(source, axis.name);
        }))
      longest = axis;
  return longest;
}

} // namespace

AxisName Plan::vectorAxisOf(ArrayRef<Axis> axes) const {
  for (AxisName name : ranking)
    if (tile::findAxis(axes, name))
      return name;
  return axes.empty() ? nullptr : axes.back().name;
}

AxisName Plan::vectorAxisOf(tile::StoreOp store) const {
  for (Axis axis : tile::axesOf(store.getValue()))
    if (runsAlongRows(store.getOffsets(), store.getAlong(), axis.name))
      return axis.name;
  return vectorAxisOf(tile::axesOf(store.getValue()));
}

AxisName Plan::vectorAxisOf(const Nest &nest) const {
  auto store = dyn_cast<tile::StoreOp>(nest.op);
  return store ? vectorAxisOf(store) : vectorAxisOf(nest.axes);
}

AxisName Plan::unitAxisOf(Value source) const {
  if (isView(source))
    for (Attribute name : llvm::reverse(source.getDefiningOp<tile::LoadOp>().getAlong()))
      if (!cast<StringAttr>(name).empty())
        return cast<StringAttr>(name);
  return vectorAxisOf(tile::axesOf(source));
}

RegisterBlock Plan::registerBlockOf(Operation *reduction) const {
  Axes axes = tile::allAxesOf(reduction->getOperands());
  Axis vectorAxis = *tile::findAxis(axes, vectorAxisOf(axes));
  int64_t vectors = llvm::divideCeil(vectorAxis.extent, lanes);
  auto dot = dyn_cast<tile::DotOp>(reduction);
  if (!dot) {
    Value input = reduction->getOperand(0);
    Cone cone = keptBy(input) ? coneOf(input.getDefiningOp()) : coneOf(input);
    Axis rows = sharingAxisOf(reduction->getResult(0), cone.sources.getArrayRef(), vectorAxis.name);
    if (keptBy(input) || rows.extent == 1 || cone.cost > kCheapTermCost)
      return {std::min(vectors, interleavingOf(cone))};
    return {std::min(vectors, panelVectors), std::min<int64_t>(rows.extent, 4), rows.name};
  }
  if (coneOf({dot.getLhs(), dot.getRhs()}).cost > 48)
    return {};

  // Rows share the vectors of one factor; if both have vectors, of the larger.
  auto weight = [&](Value factor) {
    return std::pair(hasAxis(factor, vectorAxis.name), pointsOf(tile::axesOf(factor)));
  };
  Value shared = weight(dot.getLhs()) > weight(dot.getRhs()) ? dot.getLhs() : dot.getRhs();
  Axis rows{nullptr, 1};
  for (Axis axis : axes)
    if (!hasAxis(shared, axis.name) && axis.extent > rows.extent)
      rows = axis;
  // Eight sums in flight hide the latency of two FMA units.
  if (vectorAxis == dot.getContractedAxis())
    return {std::min<int64_t>(vectors, rows.extent >= 4 ? 2 : 4), std::min<int64_t>(rows.extent, 4),
            rows.name};
  vectors = std::min(vectors, rows.extent == 1 ? 8 : panelVectors);
  // Each row also needs an address register.
  int64_t most = std::min<int64_t>(8, cpu.vectorRegisters * 3 / 4 / vectors);
  int64_t blocks = llvm::divideCeil(rows.extent, most);
  return {vectors, llvm::divideCeilSigned(rows.extent, blocks), rows.name};
}

double Plan::estimateCost() const {
  double cost = 0;
  DenseSet<std::pair<Value, AxisName>> transposed;
  for (const Nest &nest : nests) {
    AxisName axis = vectorAxisOf(nest);
    double each = 2 + nest.cone.cost;
    for (tile::LoadOp gather : nest.cone.gathers)
      if (hasAxis(gather, axis) && !runsAlongRows(gather.getOffsets(), gather.getAlong(), axis))
        each += 16 * lanes;
    if (auto dot = dyn_cast<tile::DotOp>(nest.op)) {
      bool bothInVectors = hasAxis(dot.getLhs(), axis) && hasAxis(dot.getRhs(), axis);
      each = bothInVectors ? 1.5 : tile::findAxis(nest.axes, axis)->extent > lanes ? 1 : 1.25;
    }
    double work = each * paddedPoints(nest.axes, axis, lanes) / lanes;
    if (isa<tile::ReduceOp, tile::DotOp>(nest.op) && !hasAxis(nest.op->getResult(0), axis))
      work += kAcrossLanesCost * pointsOf(tile::axesOf(nest.op->getResult(0)));
    cost += work * runsOf(nest.op->getBlock());
    for (Value source : nest.cone.sources)
      if (hasAxis(source, axis) && unitAxisOf(source) != axis && transposed.insert({source, axis}).second)
        cost += kTransposeCost * runsOf(source.getParentBlock()) *
                paddedPoints(tile::axesOf(source), {axis, unitAxisOf(source)}, lanes) / lanes;
  }
  return cost;
}

void Plan::rankAxes() {
  llvm::SetVector<AxisName> names;
  for (const Nest &nest : nests)
    for (Axis axis : nest.axes)
      names.insert(axis.name);
  ranking.assign(names.begin(), names.end());
  // Each round tries every choice of the next two places, and keeps the first of the best.
  for (size_t place = 0; place + 1 < ranking.size(); ++place) {
    SmallVector<AxisName> start = ranking, best = ranking;
    double least = estimateCost();
    for (size_t first = place; first < start.size(); ++first) {
      for (size_t second = place + 1; second < (start.size() <= 8 ? start.size() : place + 2); ++second) {
        ranking = start;
        std::rotate(ranking.begin() + place, ranking.begin() + first, ranking.begin() + first + 1);
        std::rotate(ranking.begin() + place + 1, ranking.begin() + second, ranking.begin() + second + 1);
        if (double cost = estimateCost(); cost < least)
          std::tie(least, best) = std::pair(cost, ranking);
      }
    }
    ranking = best;
  }
}

void Plan::chooseCopies() {
  DenseSet<Type> broadcast;
  for (const Nest &nest : nests) {
    AxisName axis = vectorAxisOf(nest);
    auto dot = dyn_cast<tile::DotOp>(nest.op);
    for (Value source : nest.cone.sources) {
      if (!hasAxis(source, axis)) {
        if (dot)
          broadcast.insert(source.getType());
        continue;
      }
      readInVectors.insert(source);
      bool inBlocks = dot && hasAxis(dot, axis) && tile::axesOf(source).size() > 1 &&
                      pointsOf(nest.axes) > kRowsWithoutPacking * pointsOf(tile::axesOf(source));
      if (inBlocks)
        panelled.insert({source.getType(), axis});
      bool isFactor = dot && hasAxis(source, dot.getContractedAxis().name);
      if (unitAxisOf(source) != axis || (inBlocks && isFactor && isView(source)))
        copyAxes[source].insert(axis);
    }
    if (dot && hasAxis(dot, axis) && tile::axesOf(dot).size() > 1)
      panelled.insert({dot.getType(), axis});
  }
  // Panels would put a division into the innermost loop of a product that reads single elements.
  for (Type type : broadcast)
    panelled.erase({type, vectorAxisOf(tile::axesOf(type))});
}

} // namespace nautilus::cpu

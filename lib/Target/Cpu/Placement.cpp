// Where each kept tile lies in the scratch. A block's tiles are freed at its end, and before that a tile
// takes the place of one of its own type that it is the last to read.
#include "Plan.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;

namespace nautilus::cpu {

/// Sizes stop growing here, far past what the lowering accepts, so that none overflows.
static constexpr double kSaturated = 1e12;

Placement Plan::allocate(Type type, AxisName unit, bool mayHavePanels) {
  ArrayRef<Axis> axes = tile::axesOf(type);
  int64_t elementBytes = bytesOf(*elementOf(tile::elementTypeOf(type)));
  int64_t length = roundUp(tile::findAxis(axes, unit)->extent, lanes), panels = 1;
  Placement place{.offset = top, .unit = unit};
  if (mayHavePanels && panelled.contains({type, unit}) && length > panelVectors * lanes) {
    place.panel = panelVectors * lanes;
    panels = llvm::divideCeil(std::exchange(length, place.panel), place.panel);
  }
  // Rows or panels a multiple of this apart would compete for a few of the cache's sets.
  auto skewed = [&](int64_t elements) {
    return elements * elementBytes % 1024 ? elements : elements + kLineBytes / elementBytes;
  };
  auto times = [](int64_t a, int64_t b) { return static_cast<int64_t>(std::min(1.0 * a * b, kSaturated)); };
  int64_t elements = skewed(length);
  place.strides.assign(axes.size(), 1);
  for (size_t i = axes.size(); i--;)
    if (axes[i].name != unit)
      elements = times(place.strides[i] = elements, axes[i].extent);
  place.panelStride = skewed(elements);
  place.bytes = roundUp(times(place.panelStride, panels) * elementBytes, kLineBytes);
  top += place.bytes;
  scratchBytes = std::max(scratchBytes, top);
  return place;
}

/// Whether nothing reads the tile after `until`, when `op` runs once for each time that the tile is made.
bool Plan::isLastRead(Value tile, Operation *op, Operation *until) const {
  for (Block *block = op->getBlock(); block != tile.getParentBlock();
       block = block->getParentOp()->getBlock())
    if (!isa<scf::IfOp>(block->getParentOp()))
      return false;
  return llvm::all_of(readers.lookup(tile), [&](Operation *reader) {
    return positions.at(reader) <= positions.at(until) || insideMutuallyExclusiveRegions(reader, op);
  });
}

void Plan::place(Value tile, Operation *writer, ArrayRef<Value> donors, Operation *until) {
  auto isFree = [&](Value donor) {
    if (donor.getType() != tile.getType() || isView(donor) || !placements.contains(donor) ||
        !isLastRead(donor, writer, until))
      return false;
    return llvm::none_of(writer->getResults(), [&](Value sibling) {
      return placements.contains(sibling) && isAlreadyAt(donor, placementOf(sibling));
    });
  };
  const Value *donor = llvm::find_if(donors, isFree);
  Placement place =
      donor != donors.end() ? placementOf(*donor) : allocate(tile.getType(), unitAxisOf(tile), !isView(tile));
  placements[tile] = std::move(place);
}

void Plan::placeCopies(Value tile) {
  for (AxisName unit : copyAxes.lookup(tile))
    copies[tile].push_back(allocate(tile.getType(), unit));
}

void Plan::placeResults(Operation *op) {
  for (OpResult result : op->getResults()) {
    if (!isTile(result) || isFused(result))
      continue;
    unsigned n = result.getResultNumber();
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      place(result, op, loop.getInitArgs()[n], op);
      placements[loop.getRegionIterArg(n)] = Placement(placementOf(result));
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      Cone given = coneOf({branch.thenYield().getOperand(n), branch.elseYield().getOperand(n)});
      place(result, op, given.sources.getArrayRef(), branch.elseYield());
    } else if (auto dot = dyn_cast<tile::DotOp>(op)) {
      Cone start = coneOf(dot.getAccumulator());
      start.sources.set_subtract(coneOf({dot.getLhs(), dot.getRhs()}).sources);
      place(result, op, start.sources.getArrayRef(), op);
    } else if (isa<tile::ReduceOp>(op)) {
      place(result, op, {}, op);
    } else {
      place(result, op, coneOf(op).sources.getArrayRef(), op);
    }
    placeCopies(result);
  }
}

void Plan::placeStaging(scf::YieldOp yield) {
  SmallVector<Value> overwritten;
  for (auto [operand, result] : llvm::zip_equal(yield->getOpOperands(), yield->getParentOp()->getResults())) {
    if (!isTile(result) || isAlreadyAt(operand.get(), placementOf(result)))
      continue;
    for (Value source : coneOf(operand.get()).sources)
      for (Value earlier : overwritten)
        if (isAlreadyAt(source, placementOf(earlier)) && !staging.contains(&operand))
          staging[&operand] = allocate(result.getType(), unitAxisOf(result));
    overwritten.push_back(result);
  }
}

void Plan::placeBlock(Block &block) {
  int64_t bottom = top;
  for (Value argument : block.getArguments())
    placeCopies(argument);
  for (Operation &op : block) {
    placeResults(&op);
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        placeBlock(inner);
    if (auto yield = dyn_cast<scf::YieldOp>(op))
      placeStaging(yield);
  }
  top = bottom;
}

ArrayRef<Placement> Plan::copiesOf(Value tile) const {
  auto found = copies.find(tile);
  return found == copies.end() ? ArrayRef<Placement>() : found->second;
}

const Placement *Plan::stagingOf(OpOperand &yielded) const {
  auto found = staging.find(&yielded);
  return found == staging.end() ? nullptr : &found->second;
}

bool Plan::isAlreadyAt(Value tile, const Placement &place) const {
  return !isFused(tile) && !isView(tile) && placementOf(tile).offset == place.offset;
}

} // namespace nautilus::cpu

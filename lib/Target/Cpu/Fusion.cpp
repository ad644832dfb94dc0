// Which tiles are kept in memory, and so which loop nests a kernel has.
#include "Plan.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace nautilus::cpu {
namespace {

/// A tile this cheap is computed twice sooner than written and read.
constexpr int64_t kRecomputedCost = 2;
/// A register block holds this many rows, so a factor that meets no more is computed only once. It must also
/// be cheap, or it would take the block's registers.
constexpr double kRowsAtOnce = 6;
constexpr int64_t kFactorCost = 6;

int64_t costOf(tile::MapOp map) {
  switch (map.getFunction()) {
  case Kind::Div:
  case Kind::ExactDiv:
  case Kind::Sqrt:
  case Kind::Rsqrt:
    return 6;
  case Kind::Exp:
  case Kind::Exp2:
    return 12;
  case Kind::Expm1:
  case Kind::Tanh:
    return 20;
  case Kind::Log:
  case Kind::Log2:
  case Kind::Log1p:
  case Kind::Erf:
    return 40;
  case Kind::FloorDiv:
  case Kind::Mod: {
    APInt divisor;
    return matchPattern(map.getInputs()[1], m_ConstantInt(&divisor)) && divisor.isPowerOf2() ? 2 : 100;
  }
  case Kind::Pow:
  case Kind::Sin:
  case Kind::Cos:
    return 100;
  default:
    return 1;
  }
}

int64_t costOf(Operation *op) {
  if (auto map = dyn_cast<tile::MapOp>(op))
    return costOf(map);
  if (auto cast = dyn_cast<tile::CastOp>(op))
    return bytesOf(elementOfValue(cast)) < 4 ? 6 : bytesOf(elementOfValue(cast.getInput())) == 1 ? 3 : 1;
  return isa<tile::LoadOp>(op) ? 50 : 0;
}

bool isPointwise(Value tile) {
  return isTile(tile) && !isView(tile) &&
         isa_and_nonnull<tile::MapOp, tile::CastOp, tile::BroadcastOp, tile::IotaOp, tile::LoadOp>(
             tile.getDefiningOp());
}

/// Whether the work along all of a tile's axes is within the budget, which it spends.
bool fitsBudget(Value tile, int64_t &budget) {
  if (!isPointwise(tile))
    return true;
  budget -= costOf(tile.getDefiningOp());
  return budget >= 0 && llvm::all_of(tile.getDefiningOp()->getOperands(), [&](Value operand) {
           return tile::axesOf(operand) != tile::axesOf(tile) || fitsBudget(operand, budget);
         });
}

bool carries(Operation *op) { return isa<scf::ForOp, scf::YieldOp>(op); }

Axes axesOfNest(Operation *op) {
  SmallVector<Value> values(op->getOperands());
  llvm::append_range(values, op->getResults());
  return tile::allAxesOf(values);
}

/// Whether the nest that has `root` as an operand would compute each element of `tile` more than once.
bool repeats(Value tile, OpOperand &root) {
  Operation *op = root.getOwner();
  if (op->getParentOfType<scf::ForOp>() != tile.getDefiningOp()->getParentOfType<scf::ForOp>())
    return true;
  double points = pointsOf(tile::axesOf(tile));
  auto dot = dyn_cast<tile::DotOp>(op);
  if (carries(op) || (dot && &root == &dot.getAccumulatorMutable()))
    return pointsOf(tile::axesOf(root.get())) > points;
  double all = pointsOf(axesOfNest(op));
  bool isLargerFactor =
      dot && points >= pointsOf(tile::axesOf(dot.getLhs())) && points >= pointsOf(tile::axesOf(dot.getRhs()));
  int64_t budget = kFactorCost;
  return all > points * (isLargerFactor && fitsBudget(tile, budget) ? kRowsAtOnce : 1);
}

} // namespace

double pointsOf(ArrayRef<Axis> axes) {
  double points = 1;
  for (Axis axis : axes)
    points *= static_cast<double>(axis.extent);
  return points;
}

bool isView(Value tile) {
  auto load = tile.getDefiningOp<tile::LoadOp>();
  if (!load || !isTile(tile) || llvm::any_of(load.getOffsets(), isTile))
    return false;
  auto named =
      llvm::count_if(load.getAlong().getAsRange<StringAttr>(), [](auto name) { return !name.empty(); });
  return named == std::ssize(tile::axesOf(tile));
}

bool runsAlongRows(ValueRange offsets, ArrayAttr along, AxisName axis) {
  return !along.empty() && along.getValue().back() == axis && llvm::count(along, axis) == 1 &&
         llvm::none_of(offsets, [&](Value offset) { return hasAxis(offset, axis); });
}

Plan::Plan(tile::KernelOp kernel, const CpuFacts &cpu, int64_t lanes)
    : cpu(cpu), lanes(lanes), panelVectors(cpu.vectorRegisters / 8) {
  chooseFused(kernel);
  listNests(kernel);
  rankAxes();
  chooseCopies();
  placeBlock(*kernel.getBody());
}

void Plan::chooseFused(tile::KernelOp kernel) {
  SmallVector<Value> candidates;
  kernel.walk([&](Operation *op) {
    if (op->getNumResults() == 1 && isPointwise(op->getResult(0)))
      candidates.push_back(op->getResult(0));
  });
  // For each fused tile, the operands of nests through which it is reached.
  DenseMap<Value, llvm::SmallSetVector<OpOperand *, 2>> rootsOf;
  for (Value tile : llvm::reverse(candidates)) {
    llvm::SmallSetVector<OpOperand *, 2> roots;
    for (OpOperand &use : tile.getUses()) {
      Operation *user = use.getOwner();
      if (user->getNumResults() == 1 && isFused(user->getResult(0)))
        roots.insert_range(rootsOf[user->getResult(0)]);
      else
        roots.insert(&use);
    }
    bool repeated = llvm::any_of(roots, [&](OpOperand *root) { return repeats(tile, *root); });
    bool shared = roots.size() > 1 && llvm::any_of(roots, [&](OpOperand *root) {
                    return root->getOwner() != roots[0]->getOwner() || carries(root->getOwner());
                  });
    int64_t budget = repeated ? 0 : kRecomputedCost;
    if ((repeated || shared) && !fitsBudget(tile, budget))
      continue;
    fused.insert(tile);
    rootsOf[tile] = std::move(roots);
  }
}

tile::ReduceOp Plan::keptBy(Value tile) const {
  if (!isPointwise(tile) || isFused(tile))
    return nullptr;
  auto reduce = dyn_cast_or_null<tile::ReduceOp>(tile.getDefiningOp()->getNextNode());
  return reduce && reduce.getInput() == tile ? reduce : nullptr;
}

static void count(Operation *op, Cone &cone) {
  cone.cost += costOf(op);
  if (auto gather = dyn_cast<tile::LoadOp>(op))
    cone.gathers.push_back(gather);
}

Cone Plan::coneOf(ValueRange roots) const {
  Cone cone;
  llvm::SmallSetVector<Value, 16> reached(roots.begin(), roots.end());
  for (size_t next = 0; next < reached.size(); ++next) {
    Value value = reached[next];
    if (isFused(value)) {
      count(value.getDefiningOp(), cone);
      reached.insert_range(value.getDefiningOp()->getOperands());
    } else if (isTile(value)) {
      cone.sources.insert(value);
    }
  }
  return cone;
}

Cone Plan::coneOf(Operation *op) const {
  Cone cone = coneOf(op->getOperands());
  count(op, cone);
  return cone;
}

void Plan::listNests(tile::KernelOp kernel) {
  kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    positions.try_emplace(op, positions.size());
    if (carries(op)) {
      for (Value tile : llvm::make_filter_range(op->getOperands(), isTile))
        nests.push_back({op, Axes(tile::axesOf(tile)), coneOf(tile)});
    } else if (isa<tile::StoreOp, tile::ReduceOp, tile::DotOp>(op) ||
               (op->getNumResults() == 1 && isPointwise(op->getResult(0)) && !isFused(op->getResult(0)))) {
      if (Axes axes = axesOfNest(op); !axes.empty())
        nests.push_back({op, axes, coneOf(op)});
    }
  });
  for (const Nest &nest : nests)
    for (Value source : nest.cone.sources)
      readers[source].push_back(nest.op);
}

} // namespace nautilus::cpu

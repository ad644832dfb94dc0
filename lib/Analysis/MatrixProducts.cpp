#include "nautilus/Analysis/MatrixProducts.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/Program.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace nautilus {

using tile::Axes;
using tile::axesOf;
using tile::Axis;

SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

int64_t mostColumnsFor(int64_t groups, const GpuFacts &gpu) {
  constexpr int64_t kBesideAccumulator = 32;
  int64_t share = llvm::alignDown(gpu.registers / ((groups + 1) * simt::kGroupWarps * simt::kWarpLanes), 8);
  return std::min(simt::kMostColumns, 2 * (share - kBesideAccumulator));
}

static bool addElementwise(Value value, SetVector<Operation *> &slice) {
  Operation *op = value.getDefiningOp();
  if (axesOf(value).empty() || slice.contains(op))
    return true;
  if (!isa_and_present<tile::MapOp, tile::CastOp, tile::BroadcastOp, tile::IotaOp, tile::LoadOp,
                       tile::ShortcutOp>(op) ||
      !llvm::all_of(inputsOf(op), [&](Value input) { return addElementwise(input, slice); }))
    return false;
  slice.insert(op);
  return true;
}

std::optional<SetVector<Operation *>> elementwiseSlice(Value value) {
  SetVector<Operation *> slice;
  return addElementwise(value, slice) ? std::optional(slice) : std::nullopt;
}

SmallVector<Axes> meetingAxes(Operation *op) {
  if (isa<tile::DotOp>(op))
    return {tile::allAxesOf(op->getOperands())};
  SmallVector<Axes> sets;
  for (Value result : op->getResults())
    sets.emplace_back(axesOf(result));
  return sets;
}

StringAttr contiguousAxis(ArrayAttr along) {
  auto name = along.empty() ? StringAttr() : cast<StringAttr>(along.getValue().back());
  return name && !name.empty() ? name : StringAttr();
}

SetVector<Value> MatrixPlan::sharedFactors() const {
  SetVector<Value> factors;
  for (const MatrixProduct &product : products) {
    if (product.leftIsShared)
      factors.insert(product.left);
    factors.insert(product.right);
  }
  return factors;
}

Value MatrixPlan::wholeOf(Value factor) const {
  constexpr int64_t kPanelBytes = 128;
  auto part = factor.getDefiningOp<tile::LoadOp>();
  auto widthOf = [](tile::LoadOp load) {
    StringAttr name = contiguousAxis(load.getAlong());
    int64_t bytes =
        name ? tile::findAxis(axesOf(load), name)->extent * bytesOf(load.getTensor().element()) : 0;
    return bytes % kPanelBytes ? 0 : bytes;
  };
  // Only an earlier factor counts, so the copy is there in time, and no two are views of each other.
  for (Value other : sharedFactors()) {
    auto whole = other.getDefiningOp<tile::LoadOp>();
    if (!part || other == factor)
      break;
    if (whole && whole->getBlock() == part->getBlock() && whole.getTensor() == part.getTensor() &&
        llvm::equal(whole.getOffsets(), part.getOffsets()) && widthOf(part) &&
        widthOf(part) <= widthOf(whole) &&
        whole.getAlong().getValue().drop_back() == part.getAlong().getValue().drop_back())
      return other;
  }
  return {};
}

std::optional<Axis> MatrixPlan::halvedColumns() const {
  std::optional<Axis> widest;
  for (Axis axis : ArrayRef(fixedAxes).drop_front())
    if (axis.extent % (2 * simt::kGroupRows) == 0 && (!widest || axis.extent > widest->extent) &&
        llvm::none_of(products,
                      [&](MatrixProduct product) { return product.dot.getContractedAxis() == axis; }))
      widest = axis;
  return widest;
}

std::optional<Repeats> repeatsOf(tile::LoadOp load) {
  auto as = [](Value value, Kind kind) {
    auto map = value.getDefiningOp<tile::MapOp>();
    return map && map.getFunction() == kind ? map : tile::MapOp();
  };
  tile::MapOp sum = load.getOffsets().empty() || contiguousAxis(load.getAlong())
                        ? tile::MapOp()
                        : as(load.getOffsets().back(), Kind::Add);
  if (!sum)
    return std::nullopt;
  const bool leads = axesOf(sum.getInputs()[0]).empty();
  tile::MapOp quotient = as(sum.getInputs()[leads], Kind::FloorDiv);
  APInt count;
  if (!quotient || !axesOf(sum.getInputs()[!leads]).empty() ||
      !quotient.getInputs()[0].getDefiningOp<tile::IotaOp>() ||
      !matchPattern(quotient.getInputs()[1], m_ConstantInt(&count)) || !count.isPowerOf2())
    return std::nullopt;
  Axis axis = axesOf(quotient).front();
  if (llvm::is_contained(load.getAlong(), axis.name) ||
      llvm::is_contained(tile::allAxesOf(load.getOffsets().drop_back()), axis))
    return std::nullopt;
  return Repeats{sum.getInputs()[!leads], axis, count.getSExtValue()};
}

/// For a left factor that is unpacked from narrower elements, how many neighbours fill a thread's widest
/// load.
static int64_t unpackedRunOf(Value factor, Axis contracted) {
  int64_t run = 0;
  for (Operation *op : elementwiseSlice(factor).value_or(SetVector<Operation *>())) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!load || axesOf(load) != axesOf(factor))
      continue;
    std::optional<Repeats> repeats = repeatsOf(load);
    const int64_t bytes = bytesOf(load.getTensor().element());
    if (repeats ? repeats->axis == contracted
                : contiguousAxis(load.getAlong()) == contracted.name && bytes == 1)
      run = std::max(run, 16 / bytes * (repeats ? repeats->count : 1));
  }
  return run && !factor.getDefiningOp<tile::LoadOp>() ? std::gcd(run, contracted.extent / 4) : 0;
}

/// Rule 4. Work that only feeds shared factors is not in these registers.
static bool columnsCollide(tile::KernelOp kernel, const MatrixPlan &plan) {
  DenseMap<Operation *, const MatrixProduct *> planned;
  for (const MatrixProduct &product : plan.products)
    planned[product.dot] = &product;
  SetVector<Operation *> live;
  kernel.getBody()->walk([&](Operation *op) {
    if (isa<tile::StoreOp, scf::ForOp, scf::IfOp, scf::YieldOp>(op))
      live.insert(op);
  });
  for (size_t i = 0; i < live.size(); ++i) {
    Operation *op = live[i];
    const MatrixProduct *product = planned.lookup(op);
    if (isa<tile::ShortcutOp>(op))
      live.insert(op->getRegion(0).front().getTerminator());
    for (Value input : op->getOperands()) {
      bool isShared =
          product && (input == product->right || (input == product->left && product->leftIsShared));
      if (!isShared && input.getDefiningOp())
        live.insert(input.getDefiningOp());
    }
    for (const Axes &axes : product ? SmallVector<Axes>() : meetingAxes(op))
      if (axes.size() > axesWithout(axes, ArrayRef(plan.fixedAxes).drop_front()).size() + 1)
        return true;
  }
  return false;
}

/// `ownsSum` says that no other dot has its contracted axis, whose layout is therefore free.
static StringRef addProduct(MatrixPlan &plan, tile::DotOp dot, bool ownsSum, const GpuFacts &gpu) {
  Value left = dot.getLhs(), right = dot.getRhs();
  Type element = tile::elementTypeOf(left);
  bool isByte = element.isFloat(8) && gpu.byteProductTerms;
  if (!(element.isF16() || element.isBF16() || isByte) || !tile::elementTypeOf(dot.getType()).isF32())
    return "its factors are not 16-bit reals, or its sum is not f32";
  if (axesOf(left).size() != 2 || axesOf(right).size() != 2 || axesOf(dot.getType()).size() != 2)
    return "its tiles are not matrices";
  if (!llvm::is_contained(axesOf(dot.getType()), plan.rows))
    return "it does not share its rows with the other products";
  if (llvm::is_contained(axesOf(right), plan.rows))
    std::swap(left, right);
  if (plan.rows.extent % simt::kGroupRows ||
      llvm::any_of(axesOf(right), [](Axis axis) { return axis.extent % simt::kProductStep; }))
    return "its tile's rows are no multiple of 64, or another extent none of 16";
  if (!elementwiseSlice(right))
    return "its right factor depends on a reduction";
  auto runsAlongSum = [&](Value factor) {
    auto load = factor.getDefiningOp<tile::LoadOp>();
    return load ? contiguousAxis(load.getAlong()) == dot.getContractedAxis().name
                : bool(elementwiseSlice(factor));
  };
  // Threads stage the right factor beside one in registers, and can transpose it as they do.
  const bool isChained = !elementwiseSlice(left);
  if (isByte && (dot.getContractedAxis().extent % simt::productStepOf(1) ||
                 (!(isChained && gpu.groupProducts) && (!runsAlongSum(left) || !runsAlongSum(right)))))
    return "its 8-bit factors do not run along the sum in steps of 32";
  // Where a factor passes through registers anyway, one that lasts the whole task stays there.
  const bool isStreamed = !isa<tile::KernelOp>(left.getParentBlock()->getParentOp());
  int64_t run = !gpu.groupProducts                 ? 0
                : isByte && isChained              ? gpu.fragments.columnRun
                : isStreamed && !isByte && ownsSum ? unpackedRunOf(left, dot.getContractedAxis())
                                                   : 0;
  bool leftIsShared = !isChained && !run && (gpu.asyncCopies || isStreamed);
  plan.products.push_back({dot, left, right, leftIsShared, run});
  for (Axis axis : axesWithout(axesOf(right), plan.fixedAxes))
    if (axis != dot.getContractedAxis() || !leftIsShared)
      plan.fixedAxes.push_back(axis);
  return {};
}

MatrixPlan planMatrixProducts(tile::KernelOp kernel, const Device &device) {
  SmallVector<tile::DotOp> dots;
  Axes candidates;
  kernel.walk([&](tile::DotOp dot) {
    dots.push_back(dot);
    llvm::append_range(candidates, axesWithout(tile::allAxesOf({dot.getLhs(), dot.getRhs()}), candidates));
  });
  DenseSet<StringAttr> storedAlong;
  kernel.walk([&](tile::StoreOp store) {
    if (axesOf(store.getValue()).size() > 1)
      storedAlong.insert(contiguousAxis(store.getAlong()));
  });

  Axes reduced;
  kernel.walk([&](tile::ReduceOp reduce) {
    llvm::append_range(reduced, axesWithout(axesOf(reduce.getInput()), axesOf(reduce)));
  });

  auto ownsSum = [&](tile::DotOp dot) {
    return llvm::none_of(dots, [&](tile::DotOp other) {
      return other != dot &&
             llvm::is_contained(tile::allAxesOf(other->getOperands()), dot.getContractedAxis());
    });
  };

  MatrixPlan best;
  // Among equals, rows that nothing reduces, since they lie in several warps; and then rows that are not
  // contiguous in the result, since a thread holds neighbouring columns.
  auto merit = [&](const MatrixPlan &plan) {
    bool isResultAxis = llvm::any_of(
        dots, [&](tile::DotOp dot) { return llvm::is_contained(axesOf(dot.getType()), plan.rows); });
    return std::tuple(plan.products.size(), isResultAxis, !llvm::is_contained(reduced, plan.rows),
                      !storedAlong.contains(plan.rows.name));
  };
  for (Axis rows : candidates) {
    MatrixPlan plan{.rows = rows, .fixedAxes = {rows}};
    for (tile::DotOp dot : dots)
      if (StringRef obstacle = addProduct(plan, dot, ownsSum(dot), *device.gpu); !obstacle.empty())
        plan.obstacle = obstacle;
    if (columnsCollide(kernel, plan))
      plan = {.rows = rows, .obstacle = "a tile in registers has the columns of two products"};
    if (merit(plan) > merit(best))
      best = plan;
  }
  return best;
}

StringRef bulkCopyObstacle(Expr tensor, ValueRange offsets, ArrayAttr along, Type type, ProgramOp program,
                           IntegerFacts &facts) {
  constexpr int64_t kUnit = 16, kMostDimensions = 5;
  if (!deviceOf(program).gpu->bulkCopies)
    return "the device has no copy engine";
  if (alignmentOf(tensor, program).bytes % kUnit)
    return "its rows may not be aligned to 16 bytes";
  if (llvm::any_of(tensor.shape(), [](Expr extent) { return extent.asInteger() == 0; }))
    return "it is empty";
  auto named = llvm::count_if(along.getAsRange<StringAttr>(), [](StringAttr name) { return !name.empty(); });
  if (!tile::allAxesOf(offsets).empty() || named != 2 || axesOf(type).size() != 2)
    return "its tile is gathered, not a box";
  if (!contiguousAxis(along) || !facts.of(offsets.back()).isMultipleOf(kUnit / bytesOf(tensor.element())))
    return "its tile does not run along the last dimension from a multiple of 16 bytes";
  if (int64_t(offsets.size()) > kMostDimensions)
    return "it has more than five dimensions";
  for (Axis axis : axesOf(type))
    if (axis.name != contiguousAxis(along) && axis.extent > simt::kLongestBoxSide)
      return "its tile has more than 256 rows";
  return {};
}

LogicalResult addControlSlice(Operation *access, ValueRange offsets, ArrayRef<Axis> foreignAxes,
                              DenseSet<Operation *> &slice) {
  SmallVector<Value> needed(offsets);
  for (Operation *around = access->getParentOp(); !isa<tile::KernelOp>(around);
       around = around->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(around);
    if (!loop)
      return failure();
    needed.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
  }
  auto isForeign = [&](Operation *op) {
    Axes axes = tile::allAxesOf(op->getResults());
    bool foreign =
        isa<tile::DotOp, tile::StoreOp>(op) || axesWithout(axes, foreignAxes).size() != axes.size();
    return foreign ? WalkResult::interrupt() : WalkResult::advance();
  };
  while (!needed.empty()) {
    Value value = needed.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (op ? op->walk(isForeign).wasInterrupted() : cast<BlockArgument>(value).getArgNumber() > 0)
      return failure();
    if (op && slice.insert(op).second)
      llvm::append_range(needed, inputsOf(op));
  }
  return success();
}

SetVector<Value> sourcesOfLoopBounds(tile::KernelOp kernel) {
  SetVector<Value> sources;
  kernel.walk(
      [&](scf::ForOp loop) { sources.insert_range(ValueRange{loop.getLowerBound(), loop.getUpperBound()}); });
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *op = sources[i].getDefiningOp())
      sources.insert_range(inputsOf(op));
  return sources;
}

bool hasUnevenTasks(tile::KernelOp kernel) {
  return sourcesOfLoopBounds(kernel).contains(kernel.getBody()->getArgument(0));
}

StringRef producerObstacle(Value factor, const MatrixPlan &plan, ProgramOp program) {
  auto load = factor.getDefiningOp<tile::LoadOp>();
  if (!load)
    return "it is computed or converted on the way in";
  if (llvm::any_of(plan.products,
                   [&](const MatrixProduct &product) { return product.right == factor && product.run; }))
    return "it must follow the order in which the other factor's registers hold the sum";
  IntegerFacts facts(program);
  StringRef obstacle =
      bulkCopyObstacle(load.getTensor(), load.getOffsets(), load.getAlong(), load.getType(), program, facts);
  DenseSet<Operation *> slice;
  if (obstacle.empty() && failed(addControlSlice(load, load.getOffsets(), plan.fixedAxes, slice)))
    return "its place depends on what the kernel computes";
  return obstacle;
}

} // namespace nautilus

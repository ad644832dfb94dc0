#include "nautilus/CostModel/Workload.h"

#include "TaskTrace.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Schedule/Attrs.h"

#include <numeric>

using namespace mlir;

namespace nautilus {

double pointsIn(ArrayRef<int64_t> extents) {
  return std::accumulate(extents.begin(), extents.end(), 1.0, std::multiplies<>());
}

namespace {

/// How often the work that a shortcut or a branch may skip is taken to run.
constexpr double kShareNotSkipped = 0.25;

/// The extents of the value's axes that `has` accepts.
TileExtents extentsOf(Value value, function_ref<bool(StringAttr)> has = nullptr) {
  TileExtents extents;
  for (tile::Axis axis : tile::axesOf(value))
    if (!has || has(axis.name))
      extents.push_back(axis.extent);
  return extents;
}

bool hasAxis(Value value, StringAttr name) { return tile::findAxis(tile::axesOf(value), name).has_value(); }

int64_t elementBytesOf(Value value) { return bytesOf(*elementOf(tile::elementTypeOf(value))); }

double bytesIn(Value value) { return pointsIn(extentsOf(value)) * elementBytesOf(value); }

class Counter {
public:
  Counter(tile::KernelOp kernel, ProgramOp program) : kernel(kernel), program(program) {
    const Device &device = deviceOf(program);
    int64_t tasks = typicalValue(kernel.getTasks(), program);
    work.tasks = tasks;
    if (kernel.getSteps())
      work.steps = typicalValue(kernel.getStepsAttr(), program);
    if (tasks == 0)
      return;
    if (RolesAttr roles = rolesOf(program, kernel.getSymName())) {
      work.roles = {roles.getWarps(),   roles.getSlots(),   roles.getCluster(),   roles.getProducer(),
                    roles.getOverlap(), roles.getStagger(), roles.getPersistent()};
      plan = planMatrixProducts(kernel, device);
      sharedFactors = plan.sharedFactors();
    }
    sampleTrips(tasks);
    for (int64_t task = 0; task < std::min<int64_t>(tasks, device.processors); ++task)
      wave.emplace_back(kernel, task);
    kernel.walk([&](Operation *op) { count(op); });
    llvm::append_range(work.extents, llvm::make_second_range(axes));
  }

  KernelWork work;

private:
  /// A stride near the golden section, and prime to the count, meets every digit of a task's number evenly.
  void sampleTrips(int64_t tasks) {
    constexpr int64_t kMostSamples = 128, kEnoughIfEqual = 8;
    uint64_t stride = std::max<int64_t>(1, tasks * 0.618), task = 0;
    while (std::gcd(stride, tasks) != 1)
      ++stride;
    SmallVector<scf::ForOp> loops;
    kernel.walk<WalkOrder::PreOrder>([&](scf::ForOp loop) { loops.push_back(loop); });
    int64_t samples = 0;
    double fewestTrips = INFINITY;
    for (; samples < std::min(tasks, kMostSamples); ++samples, task = (task + stride) % tasks) {
      if (samples == kEnoughIfEqual && fewestTrips == work.mostTrips)
        break;
      TaskTrace trace(kernel, task);
      DenseMap<Operation *, double> runs;
      double trips = 0;
      for (scf::ForOp loop : loops) {
        double own = trace.tripsOf(loop) * runs.lookup_or(loop->getParentOfType<scf::ForOp>(), 1.0);
        bodyRuns[loop] += runs[loop] = own;
        trips += own;
      }
      work.trips += trips;
      work.mostTrips = std::max(work.mostTrips, trips);
      fewestTrips = std::min(fewestTrips, trips);
    }
    work.trips /= samples;
    for (double &runs : llvm::make_second_range(bodyRuns))
      runs /= samples;
  }

  double runsOf(Operation *op) const {
    Operation *parent = op->getParentOp();
    return isa<tile::KernelOp>(parent) ? 1
           : isa<scf::ForOp>(parent)   ? bodyRuns.lookup(parent)
                                       : kShareNotSkipped * runsOf(parent);
  }

  void count(Operation *op) {
    if (op == kernel || isa<arith::ConstantOp, tile::BroadcastOp, tile::SizeOp, tile::IotaOp>(op))
      return;
    for (Value result : op->getResults()) {
      for (tile::Axis axis : tile::axesOf(result))
        axes[axis.name] = axis.extent;
      bool isMadeWhole = isa<scf::ForOp>(op) || (isa<tile::MapOp>(op) && !result.hasOneUse()) ||
                         (isa<tile::DotOp>(op) && llvm::none_of(op->getUsers(), llvm::IsaPred<scf::YieldOp>));
      if (isMadeWhole)
        work.keptBytes += bytesIn(result);
    }
    phase += isa<scf::ForOp>(op) && op->getParentOp() == kernel;
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      countProduct(dot);
    } else if (auto load = dyn_cast<tile::LoadOp>(op)) {
      if (work.roles.producer && sharedFactors.contains(load) && plan.wholeOf(load))
        return;
      countAccess(op, load.getTensor(), load.getOffsets(), load.getAlong(), load.getResult());
      // A GPU's thread loads such elements once, side by side.
      if (std::optional<Repeats> repeats = plan.products.empty() ? std::nullopt : repeatsOf(load)) {
        work.accesses.back().bytes /= double(repeats->count);
        work.accesses.back().runBytes *= double(repeats->axis.extent) / double(repeats->count);
      }
    } else if (auto store = dyn_cast<tile::StoreOp>(op)) {
      countAccess(op, store.getTensor(), store.getOffsets(), store.getAlong(), store.getValue());
    } else if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      Value kept = reduce.getResult();
      work.reductions.push_back(
          {runsOf(op), extentsOf(kept),
           extentsOf(reduce.getInput(), [&](StringAttr name) { return !hasAxis(kept, name); })});
    } else if (isa<tile::MapOp, tile::CastOp>(op)) {
      auto map = dyn_cast<tile::MapOp>(op);
      bool isTranscendental = map && (map.getFunction() == Kind::Pow ||
                                      (map.getFunction() >= Kind::Exp && map.getFunction() <= Kind::Erf));
      if (tile::axesOf(op->getResult(0)).empty() && !isTranscendental)
        work.scalarOperations += runsOf(op);
      else
        work.pointwise.push_back({runsOf(op), extentsOf(op->getResult(0)), isTranscendental,
                                  !op->hasOneUse() || isa<scf::YieldOp>(*op->user_begin())});
    }
  }

  void countProduct(tile::DotOp dot) {
    auto *onUnits = llvm::find_if(plan.products, [&](const MatrixProduct &each) { return each.dot == dot; });
    bool isOnUnits = onUnits != plan.products.end();
    Value left = isOnUnits ? onUnits->left : dot.getLhs(), right = isOnUnits ? onUnits->right : dot.getRhs();
    auto axesIn = [&](bool inLeft, bool inRight) {
      return extentsOf(dot.getResult(), [&](StringAttr name) {
        return hasAxis(left, name) == inLeft && hasAxis(right, name) == inRight;
      });
    };
    work.products.push_back({runsOf(dot), axesIn(true, false), axesIn(false, true), axesIn(true, true),
                             dot.getContractedAxis().extent, elementBytesOf(left), isOnUnits,
                             isOnUnits && onUnits->leftIsShared, phase});
  }

  bool reachesSharedFactor(Value value) const {
    Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
    return sharedFactors.contains(value) ||
           (isa_and_nonnull<tile::MapOp, tile::CastOp>(user) && reachesSharedFactor(user->getResult(0)));
  }

  void countAccess(Operation *op, Expr tensor, ValueRange offsets, ArrayAttr along, Value value) {
    int64_t elementBytes = bytesOf(tensor.element());
    KernelWork::Access access{.runs = runsOf(op),
                              .bytes = bytesIn(value),
                              .tensorBytes = double(elementBytes),
                              .runBytes = double(elementBytes),
                              .elementBytes = elementBytes,
                              .isStore = isa<tile::StoreOp>(op),
                              .isInLoop = op->getParentOp() != kernel,
                              .feedsMatrixUnits = isa<tile::LoadOp>(op) && reachesSharedFactor(value)};
    double inside = 1;
    for (size_t dimension = offsets.size(); dimension-- > 0;) {
      int64_t length = std::max<int64_t>(1, typicalValue(tensor.shape()[dimension], program));
      auto axis = tile::findAxis(tile::axesOf(value), cast<StringAttr>(along[dimension]));
      int64_t extent = axis ? axis->extent : 1;
      bool isScattered = !tile::axesOf(offsets[dimension]).empty();
      access.isGather |= isScattered && access.runBytes == elementBytes;
      if (access.runBytes == access.tensorBytes)
        access.runBytes *= std::min(extent, length);
      else if (access.strideBytes == 0 && (extent > 1 || isScattered))
        access.strideBytes = access.tensorBytes;
      // A window that starts before the tensor reaches past both ends.
      bool isShifted = extent > 1 && !isScattered && wave.front().leastOf(offsets[dimension]) < 0 &&
                       std::isfinite(wave.front().leastOf(offsets[dimension]));
      if (isShifted || length % extent)
        inside *= std::max(0.0, 1 - (1.0 + isShifted) / llvm::divideCeil(length, extent));
      access.tensorBytes *= length;
    }
    access.overhanging = 1 - inside;
    std::set<size_t> origins;
    for (TaskTrace &trace : wave)
      origins.insert(trace.originOf(offsets));
    access.distinct = double(origins.size()) / wave.size();
    if (!access.isStore)
      work.loadedBytes += access.bytes;
    work.accesses.push_back(access);
  }

  tile::KernelOp kernel;
  ProgramOp program;
  MatrixPlan plan;
  SetVector<Value> sharedFactors;
  std::vector<TaskTrace> wave;
  DenseMap<Operation *, double> bodyRuns;
  std::map<StringRef, int64_t> axes;
  int phase = 0;
};

} // namespace

Workload countWork(ProgramOp program) {
  Workload workload;
  for (auto kernel : program.getOps<tile::KernelOp>())
    if (Counter counter(kernel, program); counter.work.tasks > 0)
      workload.push_back(std::move(counter.work));
  return workload;
}

} // namespace nautilus

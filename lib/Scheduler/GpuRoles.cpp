#include "GpuWarps.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Scheduler/Modulo.h"
#include "nautilus/Scheduler/Roles.h"

using namespace mlir;

namespace nautilus {

/// Each further slot is a further copy of a stage's code before the loop.
static constexpr int64_t kMostStagedSlots = 4;

static int64_t volumeOf(Value value) {
  int64_t volume = 1;
  for (tile::Axis axis : tile::axesOf(value))
    volume *= axis.extent;
  return volume;
}

static int64_t bufferBytesOf(Value factor) {
  return llvm::alignTo(volumeOf(factor) * tile::elementTypeOf(factor).getIntOrFloatBitWidth() / 8,
                       kBufferAlignment);
}

/// Enough that each thread has some sixteen elements of the largest tile.
static int64_t warpsForElements(tile::KernelOp kernel, int64_t lanes) {
  int64_t largest = 1;
  kernel.walk([&](Operation *op) {
    for (Value result : op->getResults())
      largest = std::max(largest, volumeOf(result));
  });
  int64_t warps = llvm::PowerOf2Ceil(llvm::divideCeil(largest, 16 * lanes));
  return std::min<int64_t>(warps > 8 ? warps / 2 : warps, 512 / lanes);
}

static ProductDemand demandOf(tile::KernelOp kernel, const MatrixPlan &plan) {
  ProductDemand demand{.rows = plan.rows.extent};
  for (MatrixProduct product : plan.products) {
    bool isChained = !elementwiseSlice(product.left);
    demand.chained |= isChained;
    demand.wordsEachRow +=
        (volumeOf(product.dot) + (product.leftIsShared || isChained ? 0 : volumeOf(product.left) / 2)) /
        demand.rows;
  }
  for (Value factor : plan.sharedFactors())
    (factor.getParentBlock() == kernel.getBody() ? demand.onceBytes : demand.slotBytes) +=
        bufferBytesOf(factor);
  kernel.walk([&](Operation *op) {
    bool isPlanned = llvm::any_of(plan.products, [&](MatrixProduct product) { return product.dot == op; });
    if (isa<tile::ReduceOp, tile::DotOp>(op) && !isPlanned &&
        !axesWithout(axesWithout(tile::allAxesOf(op->getOperands()), tile::axesOf(op->getResult(0))),
                     ArrayRef(plan.fixedAxes).drop_front())
             .empty())
      demand.reserveBytes = kSharedReserve;
  });
  return demand;
}

static RolesAttr rolesFor(tile::KernelOp kernel, ProgramOp program) {
  const Device &device = deviceOf(program);
  MatrixPlan plan = planMatrixProducts(kernel, device);
  if (plan.products.empty())
    return RolesAttr::get(kernel.getContext(), kernel.getSymNameAttr(),
                          warpsForElements(kernel, device.gpu->warpLanes), false, 1, false, false, false,
                          /*cluster=*/1, /*orders=*/{});

  if (!device.gpu->groupProducts) {
    WarpPlan warps = planWarps(demandOf(kernel, plan), *device.gpu);
    return RolesAttr::get(kernel.getContext(), kernel.getSymNameAttr(), warps.warps, false, warps.slots,
                          false,
                          /*stagger=*/device.gpu->warpPriorities, false, /*cluster=*/1, /*orders=*/{});
  }

  std::optional<tile::Axis> wide = plan.halvedColumns();
  const bool halves = plan.rows.extent == simt::kGroupRows && wide && wide->extent > simt::kMostColumns;
  int64_t groups = halves ? 2 : groupsForRows(plan.rows.extent), warps = groups * simt::kGroupWarps;
  auto isCopied = [&](Value factor) { return producerObstacle(factor, plan, program).empty(); };
  auto isStreamed = [&](Value factor) { return factor.getParentBlock() != kernel.getBody(); };
  // Threads run ahead with what they stage, unless there is more to gain by overlapping products: that takes
  // arithmetic between them, and a second group to fill the waits.
  auto staged = llvm::filter_to_vector(plan.sharedFactors(),
                                       [&](Value factor) { return isStreamed(factor) && !isCopied(factor); });
  const bool isChained = llvm::any_of(
      plan.products, [](const MatrixProduct &product) { return !elementwiseSlice(product.left); });
  const bool stagesAhead = !staged.empty() && (groups == 1 || !isChained);
  int64_t once = kSharedReserve + warps * kLeastDrainBytes, eachSlot = 0;
  bool producer = false;
  for (Value factor : plan.sharedFactors()) {
    producer |= isCopied(factor) && (!stagesAhead || isStreamed(factor));
    if (!isCopied(factor) || !plan.wholeOf(factor))
      ((isCopied(factor) || stagesAhead) && isStreamed(factor) ? eachSlot : once) += bufferBytesOf(factor);
  }
  // A second slot comes before room to drain results through.
  bool fitsTwice = once - warps * kLeastDrainBytes + 2 * eachSlot <= device.gpu->sharedBytes;
  int64_t slots =
      eachSlot ? std::clamp<int64_t>((device.gpu->sharedBytes - once) / eachSlot, fitsTwice ? 2 : 1, 8) : 1;
  if (stagesAhead)
    return RolesAttr::get(kernel.getContext(), kernel.getSymNameAttr(), warps, producer,
                          std::min(slots, kMostStagedSlots), false, false, false, /*cluster=*/1,
                          /*orders=*/{});
  // Uneven tasks are walked in pairs. If those do not fill their last wave, or data sets their lengths, the
  // hardware does better by dealing tasks out as processors come free.
  bool isEven = !hasUnevenTasks(kernel);
  int64_t tasks = typicalValue(kernel.getTasks(), program), pairs = tasks / 2;
  bool pairsBalance = pairs * 100 >= 93 * int64_t(llvm::alignTo(pairs + 1, device.processors)) &&
                      llvm::none_of(sourcesOfLoopBounds(kernel),
                                    [](Value source) { return bool(source.getDefiningOp<tile::LoadOp>()); });
  bool persistent = producer && (isEven || pairsBalance);
  // Pairs of blocks halve what they ask of the cache, which counts once every processor is busy.
  int64_t cluster = producer && isEven && eachSlot && tasks >= 2 * device.processors ? 2 : 1;
  return RolesAttr::get(kernel.getContext(), kernel.getSymNameAttr(), warps, producer, slots, producer,
                        isChained && groups > 1 && !halves, persistent, cluster, /*orders=*/{});
}

LogicalResult chooseRoles(ProgramOp program) {
  for (auto kernel : program.getOps<tile::KernelOp>())
    if (!rolesOf(program, kernel.getSymName()))
      decide(program, fitRings(kernel, rolesFor(kernel, program)));
  return success();
}

} // namespace nautilus

#include "Support.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Transforms/Gpu.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace nautilus {
namespace {

class Placement {
public:
  Placement(tile::KernelOp kernel, RolesAttr roles, MatrixPlan plan)
      : program(kernel->getParentOfType<ProgramOp>()), kernel(kernel), roles(roles), plan(std::move(plan)),
        builder(kernel.getLoc(), kernel) {}

  void run() {
    // Factors that are loaded in one block, and first needed after equally many products, travel together.
    llvm::MapVector<std::pair<Block *, int>, SmallVector<Value>> channels;
    for (Value factor : plan.sharedFactors()) {
      StringRef obstacle =
          roles.getProducer() ? producerObstacle(factor, plan, program) : "the kernel has no producer";
      Value whole = obstacle.empty() ? plan.wholeOf(factor) : Value();
      auto *shared = llvm::find_if(
          channels, [&](const auto &channel) { return llvm::is_contained(channel.second, whole); });
      if (shared != channels.end()) {
        shared->second.insert(std::next(llvm::find(shared->second, whole)), factor);
        views.insert(factor);
      } else if (obstacle.empty())
        channels[{factor.getParentBlock(), productsBefore(usersOf(factor).front())}].push_back(factor);
      else
        stage(factor, obstacle);
    }
    for (auto &[key, factors] : channels)
      fetch(factors);
    for (const MatrixProduct &product : plan.products)
      issue(product);
    for (const MatrixProduct &product : plan.products)
      product.dot->erase();
    kernel.walk([&](simt::GetOp get) { release(get.getSlot()); });
    eraseDeadOperations(kernel);
    deepenOuterChannels();
  }

private:
  SmallVector<Operation *> usersOf(Value factor) const {
    SmallVector<Operation *> users;
    for (const MatrixProduct &product : plan.products)
      if (product.left == factor || product.right == factor)
        users.push_back(product.dot);
    return users;
  }

  /// The length of the longest chain of dots that leads to this operation.
  int productsBefore(Operation *op) {
    if (auto found = chainLengths.find(op); found != chainLengths.end())
      return found->second;
    int length = 0;
    for (Value input : inputsOf(op))
      if (Operation *source = input.getDefiningOp())
        length = std::max(length, productsBefore(source) + isa<tile::DotOp, scf::ForOp>(source));
    return chainLengths[op] = length;
  }

  Operation *firstUse(ArrayRef<Value> factors) const {
    Operation *first = nullptr;
    for (Value factor : factors)
      for (Operation *user : usersOf(factor)) {
        Operation *here = factor.getParentBlock()->findAncestorOpInBlock(*user);
        first = !first || here->isBeforeInBlock(first) ? here : first;
      }
    return first;
  }

  static void hoistAbove(Value value, Operation *point) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getBlock() != point->getBlock() || op->isBeforeInBlock(point))
      return;
    for (Value input : inputsOf(op))
      hoistAbove(input, point);
    op->moveBefore(point);
  }

  simt::SlotType newChannel(std::string name, int64_t depth, ArrayRef<simt::BufferAttr> buffers) {
    while (!names.insert(name).second)
      name += '_';
    return builder.getType<simt::SlotType>(builder.getStringAttr(name), depth, buffers);
  }

  simt::BufferAttr bufferFor(Value factor, StringAttr inner) {
    return builder.getAttr<simt::BufferAttr>(cast<tile::TileType>(factor.getType()), inner,
                                             views.contains(factor));
  }

  void fetch(ArrayRef<Value> factors) {
    auto loads =
        llvm::map_to_vector(factors, [](Value factor) { return factor.getDefiningOp<tile::LoadOp>(); });
    SmallVector<StringRef> tensors;
    for (tile::LoadOp load : loads)
      if (!views.contains(load))
        tensors.push_back(load.getTensor().label());
    auto buffers = llvm::map_to_vector(
        loads, [&](tile::LoadOp load) { return bufferFor(load, contiguousAxis(load.getAlong())); });
    Operation *point = firstUse(factors);
    bool repeats = point->getParentOp() != kernel;
    simt::SlotType type = newChannel(llvm::join(tensors, "_"), repeats ? roles.getSlots() : 1, buffers);
    for (Value factor : factors)
      hoistAbove(factor, point);
    builder.setInsertionPoint(point);
    Value empty = simt::PutOp::create(builder, type);
    for (auto [buffer, load] : llvm::enumerate(loads))
      if (!views.contains(load))
        simt::CopyOp::create(builder, empty, buffer, load.getTensor(), load.getOffsets(), load.getAlong(),
                             Value());
    Value full = simt::GetOp::create(builder, type);
    for (auto [buffer, factor] : llvm::enumerate(factors))
      places[factor] = {full, buffer};
    explain(kernel) << "channel: " << llvm::join(tensors, " and ") << " by bulk copy"
                    << (repeats ? ", through a ring of " + std::to_string(type.getDepth()) + " slots"
                                : ", once a task")
                    << (tensors.size() < loads.size() ? "; one copy feeds two products" : "");
  }

  /// Gathered rows that a mask clears are fetched from outside the tensor instead. That gives zeros too,
  /// touches no memory, and leaves a plain load, which can be copied past the registers.
  Value withMasksInOffsets(Value factor) {
    Value cleared = factor;
    if (auto shortcut = factor.getDefiningOp<tile::ShortcutOp>()) {
      IRMapping clones;
      for (Operation &op : shortcut.getBody()->without_terminator())
        builder.clone(op, clones);
      cleared = clones.lookupOrDefault(
          shortcut.getBody()->getTerminator()->getOperand(cast<OpResult>(factor).getResultNumber()));
    }
    auto select = cleared.getDefiningOp<tile::MapOp>();
    if (!select || select.getFunction() != Kind::Where || !isZero(select.getInputs()[2]))
      return factor;
    auto load = withMasksInOffsets(select.getInputs()[1]).getDefiningOp<tile::LoadOp>();
    Value mask = select.getInputs()[0];
    for (auto [position, offset] : llvm::enumerate(
             load && load.getType() == factor.getType() ? ValueRange(load.getOffsets()) : ValueRange())) {
      if (tile::axesOf(offset).empty() || !axesWithout(tile::axesOf(mask), tile::axesOf(offset)).empty() ||
          !cast<StringAttr>(load.getAlong()[position]).empty())
        continue;
      Value outside =
          arith::ConstantOp::create(builder, builder.getIntegerAttr(tile::elementTypeOf(offset), -1));
      SmallVector<Value> offsets(load.getOffsets());
      offsets[position] = tile::MapOp::create(builder, Kind::Where, ValueRange{mask, offset, outside});
      return tile::LoadOp::create(builder, load.getType(), load.getTensor(), offsets, load.getAlong());
    }
    return factor;
  }

  void stage(Value factor, StringRef reason) {
    SetVector<Operation *> slice = *elementwiseSlice(factor);
    StringAttr inner = cast<tile::DotOp>(usersOf(factor).front()).getContractedAxis().name;
    StringRef name = "staged";
    int64_t run = 0;
    for (const MatrixProduct &product : plan.products)
      run = product.right == factor ? product.run : run;
    for (Operation *op : llvm::reverse(slice))
      if (auto load = dyn_cast<tile::LoadOp>(op); load && tile::axesOf(load) == tile::axesOf(factor)) {
        name = load.getTensor().label();
        if (StringAttr contiguous = contiguousAxis(load.getAlong());
            contiguous && gpu.transposingLoads && !tile::elementTypeOf(factor).isFloat(8) && !run)
          inner = contiguous;
      }
    builder.setInsertionPoint(firstUse(factor));
    auto staged =
        simt::StageOp::create(builder, newChannel(name.str(), 1, bufferFor(factor, inner)), Value(), Value());
    builder.createBlock(&staged.getRegion());
    IRMapping clones;
    for (Operation *op : slice)
      builder.clone(*op, clones);
    tile::YieldOp::create(builder, gpu.asyncCopies ? withMasksInOffsets(clones.lookup(factor))
                                                   : clones.lookup(factor));
    if (run)
      staged->setAttr(kSumRunName, builder.getI64IntegerAttr(run));
    places[factor] = {staged, 0};
    if (gpu.bulkCopies)
      explain(kernel) << "channel: threads stage " << name << " in shared memory, because " << reason;
  }

  void issue(const MatrixProduct &product) {
    tile::DotOp dot = product.dot;
    builder.setInsertionPoint(dot);
    std::pair<Value, int64_t> left = places.lookup(product.left), right = places.at(product.right);
    if (!product.leftIsShared) {
      // The dot's own operand, since an earlier product may have replaced the one that was planned.
      Value factor = dot.getLhs() == product.right ? dot.getRhs() : dot.getLhs();
      auto type = builder.getType<simt::FragmentsType>(cast<tile::TileType>(factor.getType()));
      OpBuilder::InsertionGuard guard(builder);
      if (!gpu.groupProducts)
        builder.setInsertionPointAfterValue(factor);
      left.first = simt::PackOp::create(builder, type, factor, plan.rows.name);
    }
    Value accumulator = isZero(dot.getAccumulator()) ? Value() : dot.getAccumulator();
    Value running = simt::ProductOp::create(builder, dot.getType(), left.first, left.second, right.first,
                                            right.second, accumulator, plan.rows.name.getValue());
    if (product.run)
      running.getDefiningOp()->setAttr(kSumRunName, builder.getI64IntegerAttr(product.run));
    dot.replaceAllUsesWith(
        gpu.groupProducts ? simt::WaitOp::create(builder, dot.getType(), 0, running).getResult(0) : running);
    explain(kernel) << "product over " << dot.getContractedAxis().name.getValue()
                    << ": on the matrix units, left factor from "
                    << (product.leftIsShared ? "shared memory" : "registers");
  }

  void release(Value slot) {
    Operation *last = slot.getDefiningOp();
    for (Operation *product : slot.getUsers()) {
      Operation *wait = slot.getParentBlock()->findAncestorOpInBlock(*product->getNextNode());
      last = last->isBeforeInBlock(wait) ? wait : last;
    }
    builder.setInsertionPointAfter(last);
    simt::ReleaseOp::create(builder, slot);
  }

  /// In a persistent kernel, a second slot lets the next task's first copies start while this one runs.
  void deepenOuterChannels() {
    // Without overlap the room goes to the rings that the threads fill.
    if (!roles.getPersistent() || !roles.getOverlap())
      return;
    for (auto put : kernel.getOps<simt::PutOp>()) {
      simt::SlotType old = put.getType();
      int64_t drains = roles.getWarps() * kLeastDrainBytes;
      int64_t needed =
          SharedMemory(kernel, roles.getWarps()).bytes + bytesOfSlot(old) + drains + kSharedReserve;
      if (needed > deviceOf(program).gpu->sharedBytes)
        continue;
      for (Operation &op : *kernel.getBody())
        if (op.getNumResults() == 1 && op.getResult(0).getType() == old)
          op.getResult(0).setType(builder.getType<simt::SlotType>(old.getChannel(), 2, old.getBuffers()));
    }
  }

  ProgramOp program;
  const GpuFacts &gpu = *deviceOf(program).gpu;
  tile::KernelOp kernel;
  RolesAttr roles;
  MatrixPlan plan;
  ImplicitLocOpBuilder builder;
  DenseMap<Value, std::pair<Value, int64_t>> places; // a factor's slot and buffer
  DenseSet<Value> views;
  DenseMap<Operation *, int> chainLengths;
  llvm::StringSet<> names;
};

} // namespace

static LogicalResult checkRoles(tile::KernelOp kernel, RolesAttr roles, const MatrixPlan &plan,
                                const GpuFacts &gpu) {
  constexpr int64_t kMostThreads = 1024, kMostProductWarps = 12, kMostSlots = 16;
  int64_t warps = roles.getWarps(), mostWarps = kMostThreads / gpu.warpLanes;
  if (!gpu.bulkCopies && (roles.getProducer() || roles.getOverlap() || roles.getPersistent()))
    return refuse(kernel)
           << "this device has no bulk copies, so producer, overlap and persistent must be false";
  if (roles.getStagger() && !gpu.groupProducts && !gpu.warpPriorities)
    return refuse(kernel) << "this device's warps cannot take turns, so stagger must be false";
  if (roles.getSlots() < 1 || roles.getSlots() > kMostSlots)
    return refuse(kernel) << "slots is " << roles.getSlots() << ", but must be from 1 to " << kMostSlots;
  if (plan.products.empty() && (warps < 1 || warps > mostWarps || !llvm::isPowerOf2_64(warps)))
    return refuse(kernel) << "warps is " << warps << ", but must be a power of two up to " << mostWarps;
  if (!plan.products.empty() &&
      (warps < 1 || warps > kMostProductWarps || warps % simt::kGroupWarps ||
       (plan.rows.extent % (warps * simt::kWarpRows) &&
        !(gpu.groupProducts && groupsShareRows(plan.rows.extent, warps) && plan.halvedColumns()))))
    return refuse(kernel) << "warps is " << warps << ", but products need 4, 8 or 12, which share the "
                          << plan.rows.extent << " rows along '" << plan.rows.name.getValue()
                          << "' in sixteens";
  return success();
}

LogicalResult placeOperands(ProgramOp program) {
  return forEachKernel(program, [&](tile::KernelOp kernel, RolesAttr roles) -> LogicalResult {
    MatrixPlan plan = planMatrixProducts(kernel, deviceOf(program));
    if (failed(checkRoles(kernel, roles, plan, *deviceOf(program).gpu)))
      return failure();
    if (!plan.obstacle.empty())
      explain(kernel) << "product: one uses plain arithmetic, because " << plan.obstacle;
    if (!plan.products.empty() && deviceOf(program).gpu->groupProducts &&
        groupsShareRows(plan.rows.extent, roles.getWarps())) {
      kernel->setAttr(kHalvedName, plan.halvedColumns()->name);
      explain(kernel) << "roles: each of two groups holds every row, and half of '"
                      << plan.halvedColumns()->name.getValue() << "'";
    }
    Placement(kernel, roles, std::move(plan)).run();
    return success();
  });
}

} // namespace nautilus

// The function, its roles and its tasks.
#include "DepthFirst.h"
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/Simplify.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace nautilus::nvidia {

static constexpr int64_t kGroupThreads = simt::kGroupWarps * simt::kWarpLanes;

LogicalResult Lowering::run() {
  auto roleOps = llvm::to_vector(kernel.getOps<simt::RoleOp>());
  interface = {.tasks = kernel.getTasks(),
               .steps = kernel.getStepsAttr(),
               .threads = computingThreads() + (roleOps.empty() ? 0 : kGroupThreads),
               .scratchBytes = shared.bytes,
               .persistent = roles.getPersistent()};
  if (roles.getCluster() > 1)
    interface.tasks = ceilDiv(interface.tasks, roles.getCluster()) * roles.getCluster();
  walksInPairs = roles.getPersistent() && hasUnevenTasks(kernel);
  if (walksInPairs)
    interface.tasks = ceilDiv(interface.tasks, 2);
  LLVM::LLVMFuncOp function = openFunction();

  thread = NVVM::ThreadIdXOp::create(b, b.getI32Type(),
                                     b.getAttr<LLVM::ConstantRangeAttr>(32, 0, interface.threads));
  warp = b.uniform(arith::DivUIOp::create(b, thread, b.int32(simt::kWarpLanes)));
  sharedBase = addressOfShared();
  // Through a shuffle, or the assembler would work these out again on each trip.
  group = b.uniform(arith::DivUIOp::create(b, thread, b.int32(kGroupThreads)));
  descriptorBase = b.uniform(b.digit(sharedBase, 16, 1 << 14));
  if (roles.getCluster() > 1)
    rank = NVVM::ClusterId::create(b, b.getI32Type());
  if (roleOps.empty())
    lowerTasks(*kernel.getBody(), /*computes=*/true);
  else
    lowerRoles(roleOps[0], roleOps[1]);
  LLVM::ReturnOp::create(b, ValueRange());
  function.walk(orderDepthFirst);
  if (failed(closeFunction(function)))
    return failure();

  for (auto [position, argument] : llvm::enumerate(interface.arguments)) {
    if (argument.kind != Argument::Kind::TensorMap)
      continue;
    function.setArgAttr(position, "llvm.byval", TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128)));
    function.setArgAttr(position, "llvm.align", b.getI64IntegerAttr(64));
    function.setArgAttr(position, "nvvm.grid_constant", b.getUnitAttr());
  }
  function->setAttr("nvvm.kernel", b.getUnitAttr());
  function->setAttr("nvvm.reqntid", b.getDenseI32ArrayAttr({int32_t(interface.threads), 1, 1}));
  // Without this bound the assembler ignores setmaxnreg.
  if (!roleOps.empty())
    function->setAttr("nvvm.minctasm", b.getI32IntegerAttr(1));
  if (rank)
    function->setAttr("nvvm.cluster_dim", b.getDenseI32ArrayAttr({int32_t(roles.getCluster()), 1, 1}));
  return success();
}

void Lowering::lowerRoles(simt::RoleOp producer, simt::RoleOp consumer) {
  // A block starts with equal shares of the registers, in eights. The producer hands most of its own over.
  int64_t share = llvm::alignDown(gpu.registers / interface.threads, 8);
  bool holdsTiles = producer.walk([](tile::ReduceOp) { return WalkResult::interrupt(); }).wasInterrupted();
  int64_t pool = share * (groups() + 1),
          taken = llvm::alignDown((pool - (holdsTiles ? 32 : 24)) / groups(), 8);
  auto setRegisters = [&](int64_t count, NVVM::SetMaxRegisterAction action) {
    if (share < gpu.registersPerThread)
      NVVM::SetMaxRegisterOp::create(b, count, action);
  };
  Value firstProducer = b.int32(roles.getWarps());
  auto onFirstProducer = [&](function_ref<void()> emit) {
    auto branch = scf::IfOp::create(b, b.compare(arith::CmpIPredicate::eq, warp, firstProducer));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    emit();
  };

  onFirstProducer([&] { setUpChannels(); });
  if (rank) {
    NVVM::ClusterArriveOp::create(b, b.getUnitAttr());
    NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  } else {
    b.barrier(b.int32(kBlockBarrier), interface.threads);
  }
  choose(
      b.compare(arith::CmpIPredicate::uge, warp, firstProducer),
      [&] {
        setRegisters(pool - taken * groups(), NVVM::SetMaxRegisterAction::decrease);
        onFirstProducer([&] {
          lowerTasks(*producer.getBody(), /*computes=*/false);
          outlastPeer();
        });
        return Registers();
      },
      [&] {
        setRegisters(taken, NVVM::SetMaxRegisterAction::increase);
        lowerTasks(*consumer.getBody(), /*computes=*/true);
        return Registers();
      });
}

/// Opens a persistent block's loop, and gives the task's number. Where tasks differ in length a block takes
/// them in pairs, one from each end of the numbering, so that under a sloping mask all pairs cost the same.
Value Lowering::walkTasks() {
  Value block = NVVM::BlockIdXOp::create(b, b.getI32Type()),
        blocks = NVVM::GridDimXOp::create(b, b.getI32Type());
  auto open = [&](Value first, Value end, Value step) {
    auto loop = scf::ForOp::create(b, first, end, step);
    b.setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  };
  Value early = open(block, b.resize(sizeOf(interface.tasks), b.getI32Type()), blocks);
  if (!walksInPairs)
    return early;
  // Up to twice the tasks must fit 32 bits, which memory sees to.
  Value late =
      arith::SubIOp::create(b, b.add(b.resize(sizeOf(kernel.getTasks()), b.getI32Type()), -1), early);
  Value apart = arith::SubIOp::create(b, late, early);
  return open(early, b.add(late, 1), arith::MaxSIOp::create(b, apart, b.int32(1)));
}

void Lowering::lowerTasks(Block &block, bool computes) {
  bool takesTurns = block.walk([](simt::TakeTurnOp) { return WalkResult::interrupt(); }).wasInterrupted();
  if (takesTurns)
    startTurns();
  {
    OpBuilder::InsertionGuard guard(b);
    bindTask(roles.getPersistent() ? walkTasks() : NVVM::BlockIdXOp::create(b, b.getI32Type()));
    lowerBlock(block);
  }
  if (takesTurns)
    endTurns();
  if (computes && shared.drainBytes)
    NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, UnitAttr());
}

/// With an odd number of tasks, a cluster's last block repeats its peer's, to keep step, and stores nothing.
void Lowering::bindTask(Value number) {
  if (rank) {
    Value last = b.add(b.resize(sizeOf(kernel.getTasks()), b.getI32Type()), -1);
    hasOwnTask = b.compare(arith::CmpIPredicate::sle, number, last);
    peerTask = arith::MinSIOp::create(b, arith::XOrIOp::create(b, number, b.int32(1)), last);
    number = arith::MinSIOp::create(b, number, last);
  }
  values[kernel.getBody()->getArgument(0)] = {b.resize(number, b.getI64Type())};
}

void Lowering::lower(simt::PeerTaskOp peer) { values[peer] = {b.resize(peerTask, b.getI64Type())}; }

void Lowering::lowerOperation(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<simt::PeerTaskOp, simt::PutOp, simt::CopyOp, simt::GetOp, simt::ReleaseOp, simt::NoSlotOp,
            simt::DrainOp, simt::WaitOp, simt::TakeTurnOp, simt::PassTurnOp>(
          [&](auto known) { lower(known); })
      .Default([&](Operation *) { GpuLowering::lowerOperation(op); });
}

Value Lowering::convert(Value input, Element from, Element to) {
  auto isByte = [](Element element) { return element == Element::F8E4M3FN || element == Element::F8E5M2; };
  if (gpu.byteConversions && from == Element::F32 && isByte(to))
    return b.narrowToByte(input, to);
  if (gpu.byteConversions && isByte(from) && from != to)
    return convert(b.widenByte(input, from), Element::F16, to);
  return GpuLowering::convert(input, from, to);
}

} // namespace nautilus::nvidia

LogicalResult nautilus::lowerForNvidia(tile::KernelOp kernel, RolesAttr roles) {
  kernel.getContext()->loadDialect<NVVM::NVVMDialect>();
  nvidia::Instructions instructions(kernel.getLoc(), kernel);
  return nvidia::Lowering(kernel, roles, instructions).run();
}

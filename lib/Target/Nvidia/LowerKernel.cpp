// The function, its roles and its control flow.
#include "DepthFirst.h"
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Target/Nvidia.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace nautilus::nvidia {

static constexpr StringLiteral kSharedSymbol = "nautilus_shared";
static constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;
static constexpr int64_t kGroupThreads = simt::kGroupWarps * simt::kWarpLanes;

Lowering::Lowering(tile::KernelOp kernel, RolesAttr roles)
    : kernel(kernel), program(kernel->getParentOfType<ProgramOp>()), roles(roles), b(kernel.getLoc(), kernel),
      facts(program), shared(kernel, roles.getWarps()), layouts(kernel) {}

LogicalResult Lowering::run() {
  auto roleOps = llvm::to_vector(kernel.getOps<simt::RoleOp>());
  interface = {.tasks = kernel.getTasks(),
               .threads = computingThreads() + (roleOps.empty() ? 0 : kGroupThreads),
               .scratchBytes = shared.bytes,
               .persistent = roles.getPersistent()};
  if (roles.getCluster() > 1)
    interface.tasks = ceilDiv(interface.tasks, roles.getCluster()) * roles.getCluster();
  walksInPairs = roles.getPersistent() && hasUnevenTasks(kernel);
  if (walksInPairs)
    interface.tasks = ceilDiv(interface.tasks, 2);
  Type none = b.getType<LLVM::LLVMVoidType>();
  auto function = LLVM::LLVMFuncOp::create(b, kernel.getSymName(), LLVM::LLVMFunctionType::get(none, {}));
  entry = b.createBlock(&function.getBody());

  thread = NVVM::ThreadIdXOp::create(b, b.getI32Type(),
                                     b.getAttr<LLVM::ConstantRangeAttr>(32, 0, interface.threads));
  warp = b.uniform(arith::DivUIOp::create(b, thread, b.int32(simt::kWarpLanes)));
  Value memory = LLVM::AddressOfOp::create(b, b.getType<LLVM::LLVMPointerType>(kSharedSpace), kSharedSymbol);
  sharedBase = LLVM::PtrToIntOp::create(b, b.getI32Type(), memory);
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

  function.setFunctionType(LLVM::LLVMFunctionType::get(none, llvm::to_vector(entry->getArgumentTypes())));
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
  setInterface(function, interface);

  if (unknown)
    return unknown->emitError("has no lowering for a GPU");
  if (int64_t limit = deviceOf(program).gpu->sharedBytes; interface.scratchBytes > limit)
    return emitError(kernel.getLoc())
           << "illegal schedule for kernel '" << kernel.getSymName() << "': it needs "
           << interface.scratchBytes << " bytes of shared memory, and the device has " << limit
           << "; use smaller tiles or fewer slots";
  return success();
}

void Lowering::lowerRoles(simt::RoleOp producer, simt::RoleOp consumer) {
  // A block starts with equal shares of the registers, in eights. The producer hands most of its own over.
  const GpuFacts &gpu = *deviceOf(program).gpu;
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

void Lowering::lowerBlock(Block &block) {
  for (Operation &op : block)
    if (!unknown && !op.hasTrait<OpTrait::IsTerminator>())
      lowerOperation(&op);
}

void Lowering::lowerOperation(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, tile::ShortcutOp, arith::ConstantOp, tile::SizeOp, tile::IotaOp,
            tile::BroadcastOp, tile::MapOp, tile::CastOp, tile::ReduceOp, tile::DotOp, tile::LoadOp,
            tile::StoreOp, simt::PartialSumOp, simt::FinishSumOp, simt::PeerTaskOp, simt::PutOp, simt::CopyOp,
            simt::GetOp, simt::ReleaseOp, simt::NoSlotOp, simt::StageOp, simt::DrainOp, simt::PackOp,
            simt::ProductOp, simt::WaitOp, simt::TakeTurnOp, simt::PassTurnOp>(
          [&](auto known) { lower(known); })
      .Default([&](Operation *) { unknown = op; });
}

Registers Lowering::yieldedBy(Block &block, TypeRange types) {
  lowerBlock(block);
  Registers registers;
  for (auto [value, type] : llvm::zip(block.getTerminator()->getOperands(), types))
    registers.append(spread(value, tile::axesOf(type)));
  return registers;
}

Registers Lowering::choose(Value condition, function_ref<Registers()> then,
                           function_ref<Registers()> otherwise) {
  Region branches[2];
  Registers results;
  for (auto [region, emit] : llvm::zip(branches, std::array{then, otherwise})) {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&region);
    results = emit();
    scf::YieldOp::create(b, results);
  }
  auto branch = scf::IfOp::create(b, ValueRange(results).getTypes(), condition, false, false);
  branch.getThenRegion().takeBody(branches[0]);
  branch.getElseRegion().takeBody(branches[1]);
  return Registers(branch.getResults());
}

void Lowering::lower(scf::ForOp loop) {
  IntegerFact end = facts.of(loop.getUpperBound()), step = facts.of(loop.getStep());
  bool isNarrow = facts.of(loop.getLowerBound()).fits32Bits() && end.fits32Bits() && step.fits32Bits() &&
                  end.most + step.most <= INT32_MAX;
  auto control = [&](Value value) { return b.resize(scalar(value), b.getIntegerType(isNarrow ? 32 : 64)); };
  Registers initial;
  for (Value value : loop.getInitArgs())
    initial.append(values.at(value));
  Value first = control(loop.getLowerBound()), last = control(loop.getUpperBound());
  auto lowered = scf::ForOp::create(b, first, last, control(loop.getStep()), initial,
                                    [](OpBuilder &, Location, Value, ValueRange) {});
  b.setInsertionPointToStart(lowered.getBody());
  values[loop.getInductionVar()] = {b.resize(lowered.getInductionVar(), b.getI64Type())};
  bind(loop.getRegionIterArgs(), lowered.getRegionIterArgs());
  scf::YieldOp::create(b, yieldedBy(*loop.getBody(), loop.getResultTypes()));
  b.setInsertionPointAfter(lowered);
  bind(loop.getResults(), lowered.getResults());
}

void Lowering::lower(scf::IfOp branch) {
  auto side = [&](Region &region) {
    return region.empty() ? Registers() : yieldedBy(region.front(), branch.getResultTypes());
  };
  bind(branch.getResults(), choose(
                                scalar(branch.getCondition()), [&] { return side(branch.getThenRegion()); },
                                [&] { return side(branch.getElseRegion()); }));
}

/// Each warp decides for itself. Warps that share a point of the condition share all their points.
void Lowering::lower(tile::ShortcutOp shortcut) {
  Value holds;
  for (Value point : values.at(shortcut.getCondition()))
    holds = b.both(holds, point);
  if (!tile::axesOf(shortcut.getCondition()).empty())
    holds = b.allInWarp(holds);
  auto skip = [&] {
    Registers registers;
    for (auto [value, result] : llvm::zip(shortcut.getValues(), shortcut.getResults()))
      registers.append(spread(value, tile::axesOf(result)));
    return registers;
  };
  bind(shortcut.getResults(),
       choose(holds, skip, [&] { return yieldedBy(*shortcut.getBody(), shortcut.getResultTypes()); }));
}

Value Lowering::argument(const KernelArgument &wanted) {
  size_t position = llvm::find(interface.arguments, wanted) - interface.arguments.begin();
  if (position == interface.arguments.size()) {
    interface.arguments.push_back(wanted);
    Type type = wanted.kind == Argument::Kind::TensorMap ? b.getType<LLVM::LLVMPointerType>()
                : wanted.kind == Argument::Kind::Pointer ? b.getType<LLVM::LLVMPointerType>(kGlobalSpace)
                                                         : Type(b.getI64Type());
    entry->addArgument(type, b.getLoc());
  }
  return entry->getArgument(position);
}

Value Lowering::sizeOf(Expr size) {
  std::optional<int64_t> constant = size.asInteger();
  return constant ? b.int64(*constant) : argument({Argument::Kind::Size, size});
}

int64_t Lowering::registerCount(Type type) const {
  if (auto fragments = dyn_cast<simt::FragmentsType>(type))
    return registerCount(fragments.getTile()) / 2;
  return layouts.registersOf(tile::axesOf(type));
}

void Lowering::bind(ValueRange results, ValueRange registers) {
  for (Value result : results) {
    int64_t count = registerCount(result.getType());
    values[result] = Registers(registers.take_front(count));
    registers = registers.drop_front(count);
  }
}

Registers Lowering::spread(Value value, ArrayRef<tile::Axis> axes) {
  const Registers &own = values.at(value);
  if (tile::axesOf(value) == axes)
    return own;
  return llvm::map_to_vector(layouts.project(axes, tile::axesOf(value)),
                             [&](int64_t index) { return own[index]; });
}

} // namespace nautilus::nvidia

LogicalResult nautilus::lowerToNvvm(ProgramOp program) {
  MLIRContext *context = program.getContext();
  context->loadDialect<LLVM::LLVMDialect, NVVM::NVVMDialect, cf::ControlFlowDialect>();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(program.getLoc(), program.getBody());
  LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                         LLVM::Linkage::External, nvidia::kSharedSymbol, Attribute(), kBufferAlignment,
                         nvidia::kSharedSpace);
  for (auto kernel : llvm::make_early_inc_range(program.getOps<tile::KernelOp>())) {
    RolesAttr roles = rolesOf(program, kernel.getSymName());
    if (!roles || !Layouts(kernel))
      return kernel.emitError(
          "has no roles or layouts; run nautilus-choose-roles and nautilus-assign-layouts first");
    if (failed(nvidia::Lowering(kernel, roles).run()))
      return failure();
    kernel.erase();
  }

  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<ProgramOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(program, target, std::move(patterns), config);
}

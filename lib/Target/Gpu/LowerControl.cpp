// The function, its arguments and its control flow.
#include "Lowering.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus {

GpuLowering::GpuLowering(tile::KernelOp kernel, RolesAttr roles, GpuInstructions &instructions)
    : kernel(kernel), program(kernel->getParentOfType<ProgramOp>()), gpu(*deviceOf(program).gpu),
      roles(roles), b(instructions), facts(program), shared(kernel, roles.getWarps()), layouts(kernel) {}

LLVM::LLVMFuncOp GpuLowering::openFunction() {
  auto function = LLVM::LLVMFuncOp::create(b, kernel.getSymName(),
                                           LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(), {}));
  entry = b.createBlock(&function.getBody());
  return function;
}

Value GpuLowering::addressOfShared() {
  Value memory = LLVM::AddressOfOp::create(b, b.getType<LLVM::LLVMPointerType>(kSharedSpace), kSharedSymbol);
  return LLVM::PtrToIntOp::create(b, b.getI32Type(), memory);
}

LogicalResult GpuLowering::closeFunction(LLVM::LLVMFuncOp function) {
  function.setFunctionType(LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                                       llvm::to_vector(entry->getArgumentTypes())));
  setInterface(function, interface);
  if (unknown)
    return unknown->emitError("has no lowering for this GPU");
  if (interface.scratchBytes > gpu.sharedBytes)
    return emitError(kernel.getLoc())
           << "illegal schedule for kernel '" << kernel.getSymName() << "': it needs "
           << interface.scratchBytes << " bytes of shared memory, and the device has " << gpu.sharedBytes
           << "; use smaller tiles or fewer slots";
  return success();
}

void GpuLowering::lowerBlock(Block &block) {
  llvm::SaveAndRestore ownStages(unfinished, SmallVector<simt::StageOp>());
  for (Operation &op : block)
    if (!unknown && !op.hasTrait<OpTrait::IsTerminator>())
      lowerOperation(&op);
  finishStages();
}

void GpuLowering::lowerOperation(Operation *op) {
  if (isa<scf::ForOp, scf::IfOp>(op))
    finishStages();
  llvm::TypeSwitch<Operation *>(op)
      .Case<scf::ForOp, scf::IfOp, tile::ShortcutOp, arith::ConstantOp, tile::SizeOp, tile::IotaOp,
            tile::BroadcastOp, tile::MapOp, tile::CastOp, tile::ReduceOp, tile::DotOp, tile::LoadOp,
            tile::StoreOp, simt::PartialOp, simt::FinishOp, simt::StageOp, simt::CollectOp, simt::SlotOfOp,
            simt::PackOp, simt::ProductOp>([&](auto known) { lower(known); })
      .Default([&](Operation *) { unknown = op; });
}

Registers GpuLowering::yieldedBy(Block &block, TypeRange types) {
  lowerBlock(block);
  Registers registers;
  for (auto [value, type] : llvm::zip(block.getTerminator()->getOperands(), types))
    registers.append(toCarried(spread(value, tile::axesOf(type)), type));
  return registers;
}

Registers GpuLowering::choose(Value condition, function_ref<Registers()> then,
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

void GpuLowering::lower(scf::ForOp loop) {
  IntegerFact end = facts.of(loop.getUpperBound()), step = facts.of(loop.getStep());
  bool isNarrow = facts.of(loop.getLowerBound()).fits32Bits() && end.fits32Bits() && step.fits32Bits() &&
                  end.most + step.most <= INT32_MAX;
  auto control = [&](Value value) { return b.resize(scalar(value), b.getIntegerType(isNarrow ? 32 : 64)); };
  Registers initial;
  for (Value value : loop.getInitArgs())
    initial.append(toCarried(values.at(value), value.getType()));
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

void GpuLowering::lower(scf::IfOp branch) {
  auto side = [&](Region &region) {
    return region.empty() ? Registers() : yieldedBy(region.front(), branch.getResultTypes());
  };
  bind(branch.getResults(), choose(
                                scalar(branch.getCondition()), [&] { return side(branch.getThenRegion()); },
                                [&] { return side(branch.getElseRegion()); }));
}

/// Each warp decides for itself. Warps that share a point of the condition share all their points.
void GpuLowering::lower(tile::ShortcutOp shortcut) {
  Value holds;
  for (Value point : values.at(shortcut.getCondition()))
    holds = b.both(holds, point);
  if (!tile::axesOf(shortcut.getCondition()).empty())
    holds = b.allInWarp(holds);
  auto skip = [&] {
    Registers registers;
    for (auto [value, result] : llvm::zip(shortcut.getValues(), shortcut.getResults()))
      registers.append(toCarried(spread(value, tile::axesOf(result)), result.getType()));
    return registers;
  };
  bind(shortcut.getResults(), choose(usually(holds), skip, [&] {
         return yieldedBy(*shortcut.getBody(), shortcut.getResultTypes());
       }));
}

Value GpuLowering::argument(const KernelArgument &wanted) {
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

Value GpuLowering::sizeOf(Expr size) {
  std::optional<int64_t> constant = size.asInteger();
  return constant ? b.int64(*constant) : argument({Argument::Kind::Size, size});
}

int64_t GpuLowering::registerCount(Type type) const {
  if (auto fragments = dyn_cast<simt::FragmentsType>(type))
    return registerCount(fragments.getTile()) *
           tile::elementTypeOf(fragments.getTile()).getIntOrFloatBitWidth() / 32;
  return layouts.registersOf(tile::axesOf(type));
}

Registers GpuLowering::takeCarried(ValueRange &carried, Type type) {
  int64_t count = registerCount(type);
  return Registers(std::exchange(carried, carried.drop_front(count)).take_front(count));
}

void GpuLowering::bind(ValueRange results, ValueRange registers) {
  for (Value result : results)
    values[result] = takeCarried(registers, result.getType());
}

Registers GpuLowering::spread(Value value, ArrayRef<tile::Axis> axes) {
  const Registers &own = values.at(value);
  if (tile::axesOf(value) == axes)
    return own;
  return llvm::map_to_vector(layouts.project(axes, tile::axesOf(value)),
                             [&](int64_t index) { return own[index]; });
}

} // namespace nautilus

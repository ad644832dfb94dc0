// A kernel's function and its control flow.
#include "Emitter.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Cpu.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace nautilus::cpu {

Emitter::Emitter(tile::KernelOp kernel, const Plan &plan)
    : kernel(kernel), program(kernel->getParentOfType<ProgramOp>()), plan(plan),
      code(kernel.getLoc(), plan.lanes), entry(kernel.getLoc(), plan.lanes) {}

void Emitter::emit() {
  Type pointer = LLVM::LLVMPointerType::get(code.getContext()), word = code.getI64Type();
  code.setInsertionPoint(kernel);
  auto function =
      LLVM::LLVMFuncOp::create(code, kernel.getSymName(),
                               LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(code.getContext()),
                                                           {pointer, word, word, pointer}));
  function.setArgAttr(3, LLVM::LLVMDialect::getAlignAttrName(), code.getI64IntegerAttr(64));
  Block *first = function.addEntryBlock(code), *body = &function.getBody().emplaceBlock();
  arguments = first->getArgument(0);
  scratch = first->getArgument(3);
  entry.setInsertionPointToEnd(first);
  zeros = LLVM::AllocaOp::create(entry, pointer, word, entry.index(1), 8);
  entry.store(entry.index(0), zeros);

  code.setInsertionPointToEnd(body);
  code.loop(first->getArgument(1), first->getArgument(2), 1, [&](Number task) {
    scalars[kernel.getBody()->getArgument(0)] = task;
    findLimits();
    emitBlock(*kernel.getBody());
  });
  // Stores that bypass the cache are not ordered with those that tell the pool of the end.
  if (bypassesCache && StringRef(plan.cpu.triple).starts_with("x86"))
    LLVM::CallIntrinsicOp::create(code, code.getStringAttr("llvm.x86.sse.sfence"), ValueRange());
  LLVM::ReturnOp::create(code, ValueRange());
  LLVM::BrOp::create(entry, body);
  interface.tasks = kernel.getTasks();
  interface.steps = kernel.getStepsAttr();
  interface.scratchBytes = plan.scratchBytes;
  setInterface(function, interface);
}

/// Notes where values now are, and makes their copies.
void Emitter::define(ValueRange values, ValueRange scalarValues) {
  for (Value value : values) {
    if (!isTile(value)) {
      scalars[value] = scalarValues.front();
      scalarValues = scalarValues.drop_front();
      continue;
    }
    Memory home = isView(value) ? view(value.getDefiningOp<tile::LoadOp>())
                                : memoryAt(plan.placementOf(value), value.getType());
    memories[value] = home;
    paceByCopyOf(value);
    for (const Placement &place : plan.copiesOf(value))
      copy(memoryAt(place, value.getType()), home);
  }
}

/// Gives the scalars that the block yields, and puts the tiles in place.
Values Emitter::emitBlock(Block &block) {
  Prefetcher outer = std::exchange(prefetcher, startPrefetcher(block));
  Values results;
  for (Operation &op : block) {
    paceBy(&op);
    if (auto yield = dyn_cast<scf::YieldOp>(op))
      results = emitYield(yield);
    else
      emitOperation(&op);
  }
  prefetcher = std::move(outer);
  return results;
}

Values Emitter::emitYield(scf::YieldOp yield) {
  MutableArrayRef<OpOperand> yielded = yield->getOpOperands();
  for (OpOperand &operand : yielded)
    if (const Placement *waiting = plan.stagingOf(operand))
      assign(*waiting, operand.get());
  Values results;
  for (auto [operand, result] : llvm::zip_equal(yielded, yield->getParentOp()->getResults())) {
    if (!isTile(result))
      results.push_back(scalars.at(operand.get()));
    else if (const Placement *waiting = plan.stagingOf(operand))
      copy(memoryAt(plan.placementOf(result), result.getType()), memoryAt(*waiting, result.getType()));
    else
      assign(plan.placementOf(result), operand.get());
  }
  return results;
}

void Emitter::emitLoop(scf::ForOp loop) {
  Values start;
  for (auto [initial, result] : llvm::zip_equal(loop.getInitArgs(), loop.getResults())) {
    if (isTile(initial))
      assign(plan.placementOf(result), initial);
    else
      start.push_back(scalars.at(initial));
  }
  Values results = code.loop(scalars.at(loop.getLowerBound()), scalars.at(loop.getUpperBound()),
                             scalars.at(loop.getStep()), start, [&](Number position, const Values &carried) {
                               scalars[loop.getInductionVar()] = position;
                               define(loop.getRegionIterArgs(), carried);
                               return emitBlock(*loop.getBody());
                             });
  define(loop.getResults(), results);
}

void Emitter::emitBranch(scf::IfOp branch) {
  Values results = code.choose(
      scalars.at(branch.getCondition()), [&] { return emitBlock(*branch.thenBlock()); },
      [&] { return branch.elseBlock() ? emitBlock(*branch.elseBlock()) : Values(); });
  define(branch.getResults(), results);
}

void Emitter::emitOperation(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return emitLoop(loop);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return emitBranch(branch);
  if (auto store = dyn_cast<tile::StoreOp>(op))
    return emitStore(store);
  if (isa<tile::ReduceOp, tile::DotOp>(op))
    return emitReduction(op);

  Value result = op->getResult(0);
  if (!isTile(result)) {
    Scope scope;
    return define(result, compute(op, {}, scope));
  }
  if (plan.isFused(result) || plan.keptBy(result))
    return;
  if (!isView(result))
    fill(memoryAt(plan.placementOf(result), result.getType()), plan.interleavingOf(plan.coneOf(op)),
         [&](const Point &point, Scope &scope) { return compute(op, point, scope); });
  define(result, {});
}

} // namespace nautilus::cpu

namespace nautilus {

static constexpr int64_t kMostScratchBytes = 256 << 20;

static LogicalResult checkOperations(tile::KernelOp kernel) {
  auto check = [&](Operation *op) -> WalkResult {
    if (isa<tile::ShortcutOp>(op))
      return op->emitOpError() << "is left; run nautilus-cpu-normalise first";
    if (!isa<tile::TileDialect>(op->getDialect()) &&
        !isa<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::YieldOp>(op))
      return op->emitOpError() << "cannot be part of a tile.kernel";
    for (Type type : op->getResultTypes())
      if (!elementOf(tile::elementTypeOf(type)))
        return op->emitOpError() << "gives " << type << ", which is no type of the language";
    return WalkResult::advance();
  };
  return failure(kernel.getBody()->walk(check).wasInterrupted());
}

LogicalResult lowerForCpu(ProgramOp program) {
  if (!deviceOf(program).cpu)
    return program.emitError() << "the target '" << program.getTarget() << "' is no CPU";
  const CpuFacts &facts = *deviceOf(program).cpu;
  for (auto kernel : llvm::make_early_inc_range(program.getOps<tile::KernelOp>())) {
    if (failed(checkOperations(kernel)))
      return failure();
    cpu::Plan plan(kernel, facts, facts.vectorBytes / bytesOf(realElementOf(program)));
    if (plan.scratchBytes > kMostScratchBytes)
      return emitError(kernel.getLoc()) << "the tiles of kernel '" << kernel.getSymName() << "' take "
                                        << (plan.scratchBytes >> 20) << " MiB a thread, and at most "
                                        << (kMostScratchBytes >> 20) << " are allowed; make them smaller";
    cpu::Emitter(kernel, plan).emit();
    kernel.erase();
  }
  LLVMTypeConverter types(program.getContext());
  RewritePatternSet patterns(program.getContext());
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*program.getContext());
  target.addIllegalDialect<arith::ArithDialect>();
  return applyPartialConversion(program, target, std::move(patterns), {.allowPatternRollback = false});
}

} // namespace nautilus

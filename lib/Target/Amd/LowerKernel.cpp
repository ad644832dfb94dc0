#include "Lowering.h"

using namespace mlir;

namespace nautilus::amd {

LogicalResult Lowering::run() {
  interface = {.tasks = kernel.getTasks(), .threads = computingThreads(), .scratchBytes = shared.bytes};
  LLVM::LLVMFuncOp function = openFunction();
  thread = b.digit(b.threadId(), 1, computingThreads());
  sharedBase = addressOfShared();
  values[kernel.getBody()->getArgument(0)] = {b.resize(taskOfBlock(), b.getI64Type())};
  lowerBlock(*kernel.getBody());
  LLVM::ReturnOp::create(b, ValueRange());
  return closeFunction(function);
}

/// Neighbouring tasks share their products' factors, so each die gets one stretch of the tasks.
Value Lowering::taskOfBlock() {
  Value block = b.intrinsic("amdgcn.workgroup.id.x", b.getI32Type());
  if (shared.channels.empty())
    return block;
  Value dies = b.int32(gpu.dies), tasks = b.resize(sizeOf(kernel.getTasks()), b.getI32Type());
  Value die = arith::RemUIOp::create(b, block, dies);
  Value longerBefore = arith::MinUIOp::create(b, die, arith::RemUIOp::create(b, tasks, dies));
  Value first = b.add(b.multiply(die, arith::DivUIOp::create(b, tasks, dies)), longerBefore);
  return b.add(first, arith::DivUIOp::create(b, block, dies));
}

Value Lowering::usually(Value condition) {
  return LLVM::ExpectOp::create(b, condition, b.constant(-1, b.getI1Type()));
}

/// The device's maximum drops NaN, and mending each costs two more instructions. Here one test serves two terms.
Value Lowering::combineAll(Kind combiner, ArrayRef<Value> terms) {
  Type type = terms.front().getType();
  if ((combiner != Kind::Max && combiner != Kind::Min) || !type.isF32() || terms.size() < 4)
    return GpuLowering::combineAll(combiner, terms);
  Value best = terms.front(), areNumbers;
  for (Value term : terms.drop_front())
    best = combiner == Kind::Max ? Value(arith::MaxNumFOp::create(b, best, term, arith::FastMathFlags::nnan))
                                 : Value(arith::MinNumFOp::create(b, best, term, arith::FastMathFlags::nnan));
  for (size_t i = 0; i < terms.size(); i += 2)
    areNumbers = b.both(areNumbers, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, terms[i],
                                                          terms[std::min(i + 1, terms.size() - 1)]));
  return arith::SelectOp::create(b, areNumbers, best, arith::ConstantOp::create(b, b.getF32FloatAttr(NAN)));
}

} // namespace nautilus::amd

LogicalResult nautilus::lowerForAmd(tile::KernelOp kernel, RolesAttr roles) {
  amd::Instructions b(kernel.getLoc(), kernel);
  if (llvm::none_of(kernel->getBlock()->getOps<LLVM::GlobalOp>(),
                    [](LLVM::GlobalOp global) { return global.getSymName() == amd::kZerosSymbol; }))
    LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 16), /*isConstant=*/true,
                           LLVM::Linkage::Internal, amd::kZerosSymbol, b.getStringAttr(std::string(16, '\0')),
                           /*alignment=*/16, kGlobalSpace);
  return amd::Lowering(kernel, roles, b).run();
}

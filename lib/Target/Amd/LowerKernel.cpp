#include "Lowering.h"

using namespace mlir;

namespace nautilus::amd {

LogicalResult Lowering::run() {
  interface = {.tasks = kernel.getTasks(),
               .steps = kernel.getStepsAttr(),
               .threads = computingThreads(),
               .scratchBytes = shared.bytes};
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

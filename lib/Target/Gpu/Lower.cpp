#include "Lowering.h"

#include "nautilus/Target/Gpu.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

using namespace mlir;

namespace nautilus {

LogicalResult lowerToThreads(ProgramOp program) {
  const std::optional<GpuFacts> &gpu = deviceOf(program).gpu;
  if (!gpu)
    return program.emitError("is not for a GPU");
  MLIRContext *context = program.getContext();
  context->loadDialect<LLVM::LLVMDialect, cf::ControlFlowDialect>();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(program.getLoc(), program.getBody());
  LLVM::GlobalOp::create(builder, LLVM::LLVMArrayType::get(builder.getI8Type(), 0), false,
                         LLVM::Linkage::External, kSharedSymbol, Attribute(), kBufferAlignment, kSharedSpace);
  for (auto kernel : llvm::make_early_inc_range(program.getOps<tile::KernelOp>())) {
    RolesAttr roles = rolesOf(program, kernel.getSymName());
    if (!roles || !Layouts(kernel))
      return kernel.emitError(
          "has no roles or layouts; run nautilus-choose-roles and nautilus-assign-layouts first");
    if (failed((gpu->vendor == Vendor::Amd ? lowerForAmd : lowerForNvidia)(kernel, roles)))
      return failure();
    kernel.erase();
  }

  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect("nvvm");
  target.addLegalOp<ProgramOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(program, target, std::move(patterns), config);
}

} // namespace nautilus

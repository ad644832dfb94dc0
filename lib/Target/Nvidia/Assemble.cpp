// NVVM to PTX, and PTX to a cubin.
#include "../Llvm.h"
#include "Ptxas.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Target.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"

namespace nautilus {

static std::unique_ptr<llvm::TargetMachine> machineFor(const GpuFacts &gpu) {
  static const llvm::Triple triple("nvptx64-nvidia-cuda");
  static const llvm::Target *target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  // Fused multiplies are chosen on tiles, where it is known which roundings must stay.
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, gpu.architecture, "+ptx87", options, std::nullopt, std::nullopt, llvm::CodeGenOptLevel::Less));
}

/// Inline assembly is not convergent by default, so a barrier could be copied into two branches.
static void markConvergent(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction); call && call->isInlineAsm()) {
        call->setDoesNotThrow();
        if (llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->hasSideEffects()) {
          call->setConvergent();
        } else {
          call->setDoesNotAccessMemory();
          call->addFnAttr(llvm::Attribute::WillReturn);
        }
      }
}

mlir::FailureOr<Variant> assembleForNvidia(ProgramOp program, Listings listings) {
  const GpuFacts &gpu = *deviceOf(program).gpu;
  mlir::FailureOr<Variant> variant = describeVariant(program);
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(gpu);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateFor(*machine, program, context);
  if (mlir::failed(variant) || !module)
    return mlir::failure();
  markConvergent(*module);
  // Loops were shaped on tiles, and ptxas schedules. Hoisting and unrolling here would only cost registers.
  runLlvmPasses(*module, *machine,
                "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,early-cse,adce)");
  if (listings.llvm)
    llvm::raw_string_ostream(*listings.llvm) << *module;

  variant->assembly = generateCode(*module, *machine, llvm::CodeGenFileType::AssemblyFile);
  if (variant->assembly.empty())
    return program.emitError("this build of LLVM cannot write PTX");
  if (listings.assembly)
    *listings.assembly = variant->assembly;
  if (mlir::failed(nvidia::runPtxas(*variant, gpu, program.getLoc())))
    return mlir::failure();
  return variant;
}

} // namespace nautilus

// LLVM's dialect to a relocatable object.
#include "../Llvm.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Target.h"

#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;

namespace nautilus {

/// The loops arrive vectorised, blocked and rotated, so little is left to do, and a compile stays short.
static constexpr StringLiteral kPasses =
    "function(simplifycfg,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm),early-cse,simplifycfg)";

static std::unique_ptr<llvm::TargetMachine> machineFor(const CpuFacts &cpu, std::string &error) {
  [[maybe_unused]] static const bool initialised = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return true;
  }();
  llvm::Triple triple(cpu.triple);
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, error);
  return std::unique_ptr<llvm::TargetMachine>(
      target ? target->createTargetMachine(triple, cpu.model, cpu.features, {}, llvm::Reloc::PIC_) : nullptr);
}

FailureOr<Variant> assembleForCpu(ProgramOp program, Listings listings) {
  FailureOr<Variant> variant = describeVariant(program);
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(*deviceOf(program).cpu, error);
  if (!machine)
    return emitError(program.getLoc()) << error;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateFor(*machine, program, context);
  if (failed(variant) || !module)
    return failure();
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (machine->getTargetTriple().isX86())
      function.addFnAttr("tune-cpu", "generic");
  }
  runLlvmPasses(*module, *machine, kPasses);
  if (listings.llvm)
    llvm::raw_string_ostream(*listings.llvm) << *module;
  if (listings.assembly)
    *listings.assembly +=
        generateCode(*llvm::CloneModule(*module), *machine, llvm::CodeGenFileType::AssemblyFile);
  variant->binary = generateCode(*module, *machine, llvm::CodeGenFileType::ObjectFile);
  return variant;
}

} // namespace nautilus

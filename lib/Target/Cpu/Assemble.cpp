// LLVM's dialect to a relocatable object.
#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Target.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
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

static void optimise(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

static std::string generate(llvm::Module &module, llvm::TargetMachine &machine, llvm::CodeGenFileType type) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return bytes.str().str();
}

FailureOr<Variant> assembleForCpu(ProgramOp program, Listings listings) {
  FailureOr<Variant> variant = describeVariant(program);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateToLlvm(program, context);
  if (failed(variant) || !module)
    return failure();
  std::string error;
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(*deviceOf(program).cpu, error);
  if (!machine)
    return emitError(program.getLoc()) << error;
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (machine->getTargetTriple().isX86())
      function.addFnAttr("tune-cpu", "generic");
  }
  optimise(*module, *machine);
  if (listings.llvm)
    llvm::raw_string_ostream(*listings.llvm) << *module;
  if (listings.assembly)
    *listings.assembly +=
        generate(*llvm::CloneModule(*module), *machine, llvm::CodeGenFileType::AssemblyFile);
  variant->binary = generate(*module, *machine, llvm::CodeGenFileType::ObjectFile);
  return variant;
}

} // namespace nautilus

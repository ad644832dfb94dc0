// LLVM IR to an object, and by lld to a code object.
#include "../Gpu/Tools.h"
#include "../Llvm.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Gpu.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace nautilus {

/// LLVM has no other way to steer its back end.
static void setFlag(llvm::StringRef name, llvm::StringRef value) {
  if (llvm::cl::Option *flag = llvm::cl::getRegisteredOptions().lookup(name))
    flag->addOccurrence(0, name, value);
}

static std::unique_ptr<llvm::TargetMachine> machineFor(const GpuFacts &gpu) {
  static const llvm::Triple triple("amdgcn-amd-amdhsa");
  static const llvm::Target *target = [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    // That would make a loop copy its accumulators on every trip.
    setFlag("amdgpu-codegenprepare-break-large-phis", "false");
    std::string error;
    return llvm::TargetRegistry::lookupTarget(triple, error);
  }();
  // Fused multiplies are chosen on tiles, where it is known which roundings must stay.
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      target->createTargetMachine(triple, gpu.architecture, "", options, llvm::Reloc::PIC_, std::nullopt,
                                  llvm::CodeGenOptLevel::Default));
}

static void markKernel(llvm::Function &function, const Launch &launch, const GpuFacts &gpu) {
  function.setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
  function.addFnAttr("target-cpu", gpu.architecture);
  function.addFnAttr("amdgpu-flat-work-group-size",
                     std::to_string(launch.threads) + "," + std::to_string(launch.threads));
  function.addFnAttr("uniform-work-group-size", "true");
  // LLVM cannot see dynamic shared memory, and would save registers for waves that will never be there. With
  // two waves on each unit, accumulators stay in the registers that ordinary arithmetic reaches.
  if (launch.scratchBytes * 4 >= uint64_t(gpu.sharedBytes) && launch.threads <= 512)
    function.addFnAttr("amdgpu-waves-per-eu", "2,2");
}

/// Registers and spills, from the notes that the driver reads too.
static void readNotes(llvm::StringRef object, Variant &variant) {
  auto file = llvm::cantFail(llvm::object::ELF64LEFile::create(object));
  for (const auto &section : llvm::cantFail(file.sections())) {
    if (section.sh_type != llvm::ELF::SHT_NOTE)
      continue;
    llvm::Error error = llvm::Error::success();
    for (auto note : file.notes(section, error)) {
      llvm::msgpack::Document document;
      if (note.getType() != llvm::ELF::NT_AMDGPU_METADATA ||
          !document.readFromBlob(note.getDescAsStringRef(section.sh_addralign), /*Multi=*/false))
        continue;
      for (llvm::msgpack::DocNode &kernel : document.getRoot().getMap()["amdhsa.kernels"].getArray())
        for (Launch &launch : variant.launches)
          if (llvm::msgpack::MapDocNode &fields = kernel.getMap();
              fields[".name"].getString() == launch.kernel) {
            launch.registers = int32_t(fields[".vgpr_count"].getUInt());
            launch.spillBytes = int32_t(fields[".private_segment_fixed_size"].getUInt());
          }
    }
    llvm::cantFail(std::move(error));
  }
}

mlir::FailureOr<Variant> assembleForAmd(ProgramOp program, Listings listings) {
  const GpuFacts &gpu = *deviceOf(program).gpu;
  mlir::FailureOr<Variant> variant = describeVariant(program);
  std::unique_ptr<llvm::TargetMachine> machine = machineFor(gpu);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translateFor(*machine, program, context);
  if (mlir::failed(variant) || !module)
    return mlir::failure();
  module->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
  for (const Launch &launch : variant->launches)
    markKernel(*module->getFunction(launch.kernel), launch, gpu);
  // A loop that tests at its top would have its carried values copied when the back end structures it.
  runLlvmPasses(*module, *machine,
                "function(lower-expect,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
                "loop(loop-rotate),simplifycfg,early-cse,adce),"
                "amdgpu-attributor");
  llvm::raw_string_ostream(variant->assembly) << *module;
  if (listings.llvm)
    *listings.llvm = variant->assembly;
  if (listings.assembly)
    *listings.assembly =
        generateCode(*llvm::CloneModule(*module), *machine, llvm::CodeGenFileType::AssemblyFile);

  std::string object = generateCode(*module, *machine, llvm::CodeGenFileType::ObjectFile);
  if (object.empty())
    return program.emitError("this build of LLVM cannot write code for AMD's GPUs");
  readNotes(object, *variant);
  llvm::ErrorOr<std::string> linker =
      llvm::sys::findProgramByName("ld.lld-" + std::to_string(LLVM_VERSION_MAJOR));
  if (!linker)
    linker = llvm::sys::findProgramByName("ld.lld");
  if (!linker)
    return variant;
  mlir::FailureOr<ToolResult> linked = runTool(*linker, {"-shared"}, "kernels.o", object, program.getLoc());
  if (mlir::failed(linked))
    return mlir::failure();
  if (!linked->succeeded)
    return mlir::emitError(program.getLoc()) << *linker << " failed\n"
                                             << llvm::StringRef(linked->messages).take_front(2000);
  variant->binary = linked->output;
  return variant;
}

} // namespace nautilus

// The part of the way through LLVM that all back ends share.
#pragma once

#include "nautilus/Target/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace nautilus {

/// A lowered program's functions as LLVM IR for that machine; null after an error.
std::unique_ptr<llvm::Module> translateFor(llvm::TargetMachine &machine, ProgramOp program,
                                           llvm::LLVMContext &context);

/// `pipeline` is written as for `opt -passes`.
void runLlvmPasses(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline);

/// Changes the module. Empty if this build of LLVM cannot write such a file.
std::string generateCode(llvm::Module &module, llvm::TargetMachine &machine, llvm::CodeGenFileType type);

} // namespace nautilus

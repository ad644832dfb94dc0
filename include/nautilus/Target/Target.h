// What the back ends share, and what each gives the compiler.
#pragma once

#include "nautilus/Module/Module.h"
#include "nautilus/Transforms/Step.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace nautilus {

/// An `Argument`, before buffers and sizes have numbers.
struct KernelArgument {
  Argument::Kind kind = Argument::Kind::Pointer;
  Expr subject; // a tensor; for a Size, an expression of sizes
  int64_t dimension = 0;
  llvm::SmallVector<int64_t> box;
  int64_t swizzleBytes = 0;
  bool operator==(const KernelArgument &) const = default;
};

struct KernelInterface {
  Expr tasks, steps;
  llvm::SmallVector<KernelArgument> arguments;
  int64_t threads = 0, scratchBytes = 0;
  bool persistent = false;
};

/// Marks a function as a kernel, in an attribute that prints. Kernels are launched in the program's order.
void setInterface(mlir::LLVM::LLVMFuncOp function, const KernelInterface &interface);

/// A lowered program's functions as LLVM IR, not yet optimised.
std::unique_ptr<llvm::Module> translateToLlvm(ProgramOp program, llvm::LLVMContext &context);

/// A lowered program's guard, temporaries and launches: all of a variant but its code.
mlir::FailureOr<Variant> describeVariant(ProgramOp program);

/// Text that `--emit` may ask for. A back end fills in those that are not null.
struct Listings {
  std::string *llvm = nullptr, *assembly = nullptr;
};

/// Each gives a lowered program's variant with its code.
mlir::FailureOr<Variant> assembleForCpu(ProgramOp program, Listings listings);
mlir::FailureOr<Variant> assembleForNvidia(ProgramOp program, Listings listings);

} // namespace nautilus

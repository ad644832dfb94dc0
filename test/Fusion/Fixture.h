#pragma once

#include "nautilus/Analysis/FusedKernel.h"
#include "nautilus/Transforms/Prepare.h"

#include "mlir/IR/BuiltinOps.h"
#include <gtest/gtest.h>

namespace nautilus::fusion {

/// Who makes the decisions of stage 1.
enum class Plan : uint8_t { Default, SplitEveryLoop, OwnPasses, StoreEverything };

struct Fused {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  SpecOp spec;
  /// Null if a step failed.
  ProgramOp program;
  llvm::SmallVector<Kernel, 0> kernels;

  size_t loops() const;
  double workspaceBytes() const;
};

class FusionTest : public testing::Test {
protected:
  FusionTest();

  Fused fuse(const std::string &text, const ProgramOptions &options = {.target = "sm_90"},
             Plan plan = Plan::Default);

  /// Compares the kernels' results at these dynamic sizes with the reference interpreter's.
  void expectRight(const Fused &fused, const SizeMap &sizes, double tolerance, unsigned seed = 1);
  /// The same for each target and each kind of plan.
  void expectRightUnderAllPlans(const std::string &text, llvm::ArrayRef<SizeMap> cases, double tolerance);

  testing::AssertionResult said(llvm::StringRef part) const;

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  /// The errors and remarks of the last `fuse`.
  std::string messages;
  mlir::ScopedDiagnosticHandler handler{&context,
                                        [this](mlir::Diagnostic &d) { messages += d.str() + "\n"; }};
};

} // namespace nautilus::fusion

// The way from a program to LLVM's dialect.
#pragma once

#include "nautilus/Device/Device.h"
#include "nautilus/Transforms/Step.h"

namespace nautilus {

/// The stack that a compilation needs. Walks over expressions recurse, and inlining makes expressions deep.
inline constexpr unsigned kCompilerStackBytes = 512 << 20;

/// Every dialect that a pass may create, with its translation to LLVM IR.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers `nautilus-prepare`, each step as a pass on `nautilus.program`, and `nautilus-pipeline` for the
/// whole. `nautilus-opt --nautilus-pipeline --dump-pass-pipeline` lists the passes.
void registerPasses();

/// What follows `nautilus-prepare`, in order.
llvm::SmallVector<Step> pipelineSteps(const Device &device);

size_t positionOfStep(llvm::StringRef name, const Device &device);

/// After this many of those, the program is tiles with their roles, which is what the cost models read.
size_t schedulingStepCount(const Device &device);

} // namespace nautilus

// The passes of each stage, in order.
#pragma once

#include "nautilus/Transforms/Step.h"

namespace nautilus {

/// `nautilus.define` to `nautilus.kernel`.
llvm::ArrayRef<Step> fusionSteps();
/// `nautilus.kernel` to `tile.kernel`, with a tiling already chosen for each.
llvm::ArrayRef<Step> tilingSteps();
/// `tile.kernel` to `llvm.func`.
llvm::ArrayRef<Step> cpuSteps();
llvm::ArrayRef<Step> gpuSteps();

} // namespace nautilus

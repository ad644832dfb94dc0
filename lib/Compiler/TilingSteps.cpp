#include "nautilus/Compiler/Stages.h"
#include "nautilus/Transforms/Tiling.h"

namespace nautilus {

llvm::ArrayRef<Step> tilingSteps() {
  static constexpr Step steps[] = {
      {"nautilus-tile", "Turn each kernel into tasks and loops over tiles", tileKernels},
      {"tile-clean-up", "Fold, hoist, share and drop operations on tiles", cleanUpTiles},
  };
  return steps;
}

} // namespace nautilus

#include "nautilus/Compiler/Stages.h"
#include "nautilus/Transforms/Tiling.h"

namespace nautilus {

llvm::ArrayRef<Step> tilingSteps() {
  static constexpr Step cleanUp = {"tile-clean-up", "Fold, hoist, share and drop operations on tiles",
                                   cleanUpTiles};
  static constexpr Step steps[] = {
      // These two rewrite states, which are plain to see only before tiling.
      {"nautilus-move-scales", "Move constant scales past running extremes and their masks", moveScales},
      {"nautilus-lazy-repair", "Repair sums only when their extreme has moved far", repairLazily},
      {"nautilus-tile", "Turn each kernel into tasks and loops over tiles", tileKernels},
      // The rewrites below count a value's readers, so none may be dead or repeated.
      cleanUp,
      {"tile-reciprocals", "Turn quotients that share a divisor into products", invertDivisors},
      {"tile-exp2", "Turn exponentials into base 2, and fold their scales", useExp2},
      {"tile-skip-repairs", "Skip the repair of an accumulator when its factor is 1", skipRepairs},
      cleanUp,
      {"tile-fma", "Fuse products with the sums that read them", useFma},
      cleanUp,
  };
  return steps;
}

} // namespace nautilus

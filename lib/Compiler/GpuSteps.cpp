#include "nautilus/Compiler/Stages.h"
#include "nautilus/Scheduler/Modulo.h"
#include "nautilus/Scheduler/Roles.h"
#include "nautilus/Target/Gpu.h"
#include "nautilus/Transforms/Gpu.h"

namespace nautilus {

llvm::ArrayRef<Step> gpuSteps() {
  static constexpr Step steps[] = {
      {"nautilus-choose-roles", "Choose warps, rings and overlap for each kernel that has no roles",
       chooseRoles},
      {"nautilus-place-operands", "Put products on the matrix units, and their factors in channels",
       placeOperands},
      {"nautilus-stage-ahead", "Start a loop's stages some trips before their products", stageAhead},
      // After the rings, which have the first claim on shared memory.
      {"nautilus-drain-results", "Send products' results out by bulk copies", drainResults},
      // Before pipelining, so that the producer keeps the plain order.
      {"nautilus-specialise-warps", "Give the bulk copies to a producer role", specialiseWarps},
      {"nautilus-share-copies", "Multicast the boxes that both blocks of a cluster want", shareCopies},
      // After the roles, since the producer's tiles must stay within one warp.
      {"nautilus-assign-layouts", "Spread each axis over registers and threads", assignLayouts},
      {"nautilus-sink-positions", "Recompute tiles of positions where they are used", sinkPositions},
      {"nautilus-defer-sums", "Add running sums up across threads after their loop", deferSums},
      {"nautilus-defer-extremes", "Combine running extremes across threads only when their reference moves",
       deferExtremes},
      // Last of the choices, since a node's cycles depend on the layouts.
      {"nautilus-choose-orders", "Modulo-schedule each loop of products that has no order", chooseOrders},
      {"nautilus-pipeline-loops", "Reorder loops so that products run under other work", pipelineLoops},
      {"nautilus-release-early", "Give slots back before a pipelined loop's last work", releaseEarly},
      {"nautilus-lower-to-threads", "Lower tiles and channels to each thread's instructions", lowerToThreads},
  };
  return steps;
}

} // namespace nautilus

#include "nautilus/Scheduler/Tiles.h"

namespace nautilus {

mlir::LogicalResult chooseGpuTiles(ProgramOp program) {
  return program.emitError("no tiles for this target");
}

} // namespace nautilus

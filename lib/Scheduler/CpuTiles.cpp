#include "nautilus/Scheduler/Tiles.h"

namespace nautilus {

mlir::LogicalResult chooseCpuTiles(ProgramOp program) {
  return program.emitError("no tiles for this target");
}

} // namespace nautilus

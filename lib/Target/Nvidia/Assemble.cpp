#include "nautilus/Target/Target.h"

namespace nautilus {

mlir::FailureOr<Variant> assembleForNvidia(ProgramOp program, Listings) {
  return program.emitError("no assembler for this target");
}

} // namespace nautilus

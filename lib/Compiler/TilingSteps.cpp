#include "nautilus/Compiler/Stages.h"

namespace nautilus {

llvm::ArrayRef<Step> tilingSteps() { return {}; }

} // namespace nautilus

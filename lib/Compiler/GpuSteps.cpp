#include "nautilus/Compiler/Stages.h"

namespace nautilus {

llvm::ArrayRef<Step> gpuSteps() { return {}; }

} // namespace nautilus

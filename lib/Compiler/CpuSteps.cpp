#include "nautilus/Compiler/Stages.h"

namespace nautilus {

llvm::ArrayRef<Step> cpuSteps() { return {}; }

} // namespace nautilus

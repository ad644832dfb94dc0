#include "nautilus/Compiler/Stages.h"

namespace nautilus {

llvm::ArrayRef<Step> fusionSteps() { return {}; }

} // namespace nautilus

#include "nautilus/Compiler/Stages.h"
#include "nautilus/Target/Cpu.h"

namespace nautilus {

llvm::ArrayRef<Step> cpuSteps() {
  static constexpr Step steps[] = {
      {"nautilus-cpu-normalise", "Turn shortcuts into branches, and widen the factors of products",
       normaliseForCpu},
      {"nautilus-cpu-lower", "Place tiles in scratch memory, and compute them in vector loops", lowerForCpu},
  };
  return steps;
}

} // namespace nautilus

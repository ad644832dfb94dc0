#include "nautilus/Compiler/Pipeline.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Compiler/Stages.h"
#include "nautilus/Scheduler/Tiles.h"

namespace nautilus {

static mlir::LogicalResult chooseTiles(ProgramOp program) {
  if (mlir::failed(checkKernelsExist(scheduleOf(program), program)))
    return mlir::failure();
  return deviceOf(program).gpu ? chooseGpuTiles(program) : chooseCpuTiles(program);
}

llvm::SmallVector<Step> pipelineSteps(const Device &device) {
  llvm::SmallVector<Step> steps(fusionSteps());
  // Each stage of the schedule is chosen on the IR that the stage before it produced.
  steps.push_back({"nautilus-choose-tiles", "Choose a tiling for each kernel that has none", chooseTiles});
  llvm::append_range(steps, tilingSteps());
  llvm::append_range(steps, device.gpu ? gpuSteps() : cpuSteps());
  return steps;
}

size_t schedulingStepCount(const Device &device) {
  llvm::SmallVector<Step> steps = pipelineSteps(device);
  if (!device.gpu)
    return steps.size() - cpuSteps().size();
  auto choosesRoles = [](const Step &step) { return step.name == "nautilus-choose-roles"; };
  return llvm::find_if(steps, choosesRoles) - steps.begin() + 1;
}

} // namespace nautilus

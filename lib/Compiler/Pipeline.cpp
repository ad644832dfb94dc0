#include "nautilus/Compiler/Pipeline.h"

#include "Attempt.h"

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
  if (device.gpu)
    steps.push_back({kAvoidSpills, "Choose smaller tiles where the assembler spills the usual ones",
                     [](ProgramOp program) {
                       avoidSpills(program);
                       return mlir::success();
                     }});
  // Each stage of the schedule is chosen on the IR that the stage before it produced.
  steps.push_back({kChooseTiles, "Choose a tiling for each kernel that has none", chooseTiles});
  llvm::append_range(steps, tilingSteps());
  llvm::append_range(steps, device.gpu ? gpuSteps() : cpuSteps());
  return steps;
}

size_t positionOfStep(llvm::StringRef name, const Device &device) {
  llvm::SmallVector<Step> steps = pipelineSteps(device);
  return llvm::find_if(steps, [&](const Step &step) { return step.name == name; }) - steps.begin();
}

size_t schedulingStepCount(const Device &device) {
  return device.gpu ? positionOfStep("nautilus-choose-roles", device) + 1
                    : pipelineSteps(device).size() - cpuSteps().size();
}

} // namespace nautilus

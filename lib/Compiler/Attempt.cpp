#include "Attempt.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Scheduler/Tiles.h"
#include "nautilus/Target/Gpu.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace nautilus {

LogicalResult runSteps(ProgramOp program, size_t first, size_t end, const Observer &observer) {
  const Device &device = deviceOf(program);
  SmallVector<Step> steps = pipelineSteps(device);
  for (size_t position : llvm::seq(first, end)) {
    if (observer.times && position == schedulingStepCount(device))
      *observer.times = timesOf(estimate(countWork(program), device));
    StringRef pass = steps[position].name;
    if (failed(steps[position].run(program)))
      return failure();
    if (observer.afterPass)
      observer.afterPass(pass, program->getParentOp());
    if (failed(verify(program)))
      return emitError(program.getLoc())
             << pass << " left invalid IR. That is a fault of the compiler; --print-after " << pass
             << " shows the IR";
  }
  return success();
}

FailureOr<Variant> finish(ProgramOp program, size_t first, const Observer &observer) {
  const Device &device = deviceOf(program);
  if (failed(runSteps(program, first, pipelineSteps(device).size(), observer)))
    return failure();
  if (observer.schedule)
    *observer.schedule = scheduleOf(program);
  if (!device.gpu)
    return assembleForCpu(program, observer.listings);
  return (device.gpu->vendor == Vendor::Amd ? assembleForAmd : assembleForNvidia)(program, observer.listings);
}

static Attempt attempt(ProgramOp program) {
  Attempt made;
  ScopedDiagnosticHandler hold(program.getContext(), [&](Diagnostic &diagnostic) {
    made.diagnostics.push_back(std::move(diagnostic));
  });
  OwningOpRef<ModuleOp> holder = ModuleOp::create(program.getLoc());
  auto copy = cast<ProgramOp>(OpBuilder::atBlockEnd(holder->getBody()).clone(*program));
  made.variant = finish(copy, positionOfStep(kChooseTiles, deviceOf(program)),
                        {.schedule = &made.schedule, .times = &made.times});
  return made;
}

/// The bytes that a kernel spills. Where nothing was assembled, any kernel may be to blame.
static int64_t spillOf(const Attempt &made, KernelOp kernel) {
  if (failed(made.variant))
    return INT64_MAX;
  for (const Launch &launch : made.variant->launches)
    if (launch.kernel == kernel.getSymName())
      return launch.spillBytes;
  return 0;
}

std::optional<Attempt> avoidSpills(ProgramOp program) {
  constexpr int kMostRetreats = 4;
  auto open = llvm::filter_to_vector(
      program.getOps<KernelOp>(), [&](KernelOp kernel) { return !tilingOf(program, kernel.getSymName()); });
  if (open.empty())
    return std::nullopt;
  for (int retreats = 1;; ++retreats) {
    Attempt made = attempt(program);
    llvm::erase_if(open, [&](KernelOp kernel) {
      return spillOf(made, kernel) <= 0 || retreats > kMostRetreats ||
             gpuTilingFor(kernel, retreats) == gpuTilingFor(kernel, retreats - 1);
    });
    if (open.empty())
      return made;
    for (KernelOp kernel : open) {
      decide(program, gpuTilingFor(kernel, retreats));
      explain(kernel) << "kernel '" << kernel.getSymName() << "': takes smaller tiles, since "
                      << (failed(made.variant)
                              ? "the last did not fit"
                              : "the last spilled " + std::to_string(spillOf(made, kernel)) + " bytes");
    }
  }
}

} // namespace nautilus

// The pipeline as MLIR passes, for nautilus-opt.
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Transforms/Prepare.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace nautilus {
namespace {

struct StepPass : PassWrapper<StepPass, OperationPass<ProgramOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StepPass)

  explicit StepPass(Step step) : step(step) {}
  StringRef getName() const override { return step.name; }
  StringRef getArgument() const override { return step.name; }
  StringRef getDescription() const override { return step.summary; }
  void getDependentDialects(DialectRegistry &registry) const override { registerDialects(registry); }

  void runOnOperation() override {
    ProgramOp program = getOperation();
    if (!findDevice(program.getTarget())) {
      emitError(program.getLoc()) << "'" << program.getTarget() << "' is no target";
      return signalPassFailure();
    }
    if (failed(step.run(program)))
      signalPassFailure();
  }

  Step step;
};

struct PreparePass : PassWrapper<PreparePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PreparePass)

  PreparePass() = default;
  PreparePass(const PreparePass &other) : PassWrapper(other) {}
  StringRef getArgument() const override { return "nautilus-prepare"; }
  StringRef getDescription() const override { return "Turn each spec into a program for one target"; }
  void getDependentDialects(DialectRegistry &registry) const override { registerDialects(registry); }

  void runOnOperation() override {
    if (failed(prepareAll(getOperation())))
      signalPassFailure();
  }

  LogicalResult prepareAll(ModuleOp module) {
    ProgramOptions options{target, precision, aligned};
    for (StringRef size : sizes) {
      auto [name, value] = size.split('=');
      if (value.getAsInteger(10, options.sizes[name.str()]))
        return emitError(module.getLoc()) << "'" << size << "' is no size; write NAME=VALUE";
    }
    if (!schedule.empty() && !(options.schedule = readSchedule(schedule, &getContext())))
      return failure();
    for (SpecOp spec : llvm::make_early_inc_range(module.getOps<SpecOp>())) {
      OpBuilder builder(spec);
      if (failed(prepare(builder, spec, options)))
        return failure();
      spec.erase();
    }
    return success();
  }

  Option<std::string> target{*this, "target", llvm::cl::desc("The device"), llvm::cl::init("cpu")};
  Option<std::string> precision{*this, "precision", llvm::cl::desc("strict, default or fast"),
                                llvm::cl::init("default")};
  Option<bool> aligned{*this, "aligned", llvm::cl::desc("The guarded variant"), llvm::cl::init(true)};
  ListOption<std::string> sizes{*this, "sizes", llvm::cl::desc("NAME=VALUE, with commas between")};
  Option<std::string> schedule{*this, "schedule", llvm::cl::desc("A file that `--emit schedule` wrote")};
};

} // namespace

static LogicalResult buildPipeline(OpPassManager &manager, StringRef options,
                                   function_ref<LogicalResult(const Twine &)> onError) {
  auto first = std::make_unique<PreparePass>();
  if (failed(first->initializeOptions(options, onError)))
    return failure();
  const Device *device = findDevice(first->target.getValue());
  if (!device)
    return onError("'" + first->target.getValue() + "' is no target");
  manager.addPass(std::move(first));
  OpPassManager &onProgram = manager.nest<ProgramOp>();
  for (const Step &step : pipelineSteps(*device))
    onProgram.addPass(std::make_unique<StepPass>(step));
  return success();
}

void registerPasses() {
  PassRegistration<PreparePass>();
  for (std::span<const Device> family : {cpuDevices(), gpuDevices()})
    for (const Step &step : pipelineSteps(family.front()))
      registerPass([step] { return std::make_unique<StepPass>(step); });
  registerPassPipeline("nautilus-pipeline",
                       "From specs to LLVM's dialect; takes the options of nautilus-prepare", buildPipeline,
                       [](function_ref<void(const mlir::detail::PassOptions &)>) {});
}

} // namespace nautilus

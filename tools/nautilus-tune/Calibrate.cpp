// Fits the analytic model's constants for a GPU, one at a time, to the least mean error in the logarithm.
#include "Commands.h"
#include "Pool.h"

using namespace mlir;
namespace json = llvm::json;

namespace nautilus::tuning {
namespace {

struct Observation {
  std::string name, family;
  const Device *device;
  Workload workload;
  double seconds;

  double predict(const GpuConstants &constants) const {
    double total = 0;
    for (const KernelWork &work : workload)
      total += estimateOnGpu(work, *device, constants).time.seconds(device->processors);
    return total;
  }
};

struct Constant {
  const char *name;
  double GpuConstants::*place;
  /// What hardware allows.
  double least, most;
};

constexpr Constant kConstants[] = {{"launchSeconds", &GpuConstants::launchSeconds, 1e-6, 2e-5},
                                   {"matrixShare", &GpuConstants::matrixShare, 0.5, 1},
                                   {"memoryShare", &GpuConstants::memoryShare, 0.5, 1},
                                   {"cacheBytesPerCycle", &GpuConstants::cacheBytesPerCycle, 16, 64},
                                   {"taskCycles", &GpuConstants::taskCycles, 500, 20000},
                                   {"tripCycles", &GpuConstants::tripCycles, 5, 300},
                                   {"instructions", &GpuConstants::instructions, 0.5, 4},
                                   {"exposed", &GpuConstants::exposed, 0.1, 1}};

GpuConstants fit(ArrayRef<Observation> observations) {
  auto loss = [&](const GpuConstants &constants) {
    double sum = 0;
    for (const Observation &each : observations)
      sum += std::abs(std::log(each.predict(constants) / each.seconds));
    return sum;
  };
  GpuConstants best;
  double least = loss(best);
  for (double step = 0.3; step > 0.005; step *= 0.9)
    for (const Constant &constant : kConstants)
      for (double factor : {1 + step, 1 / (1 + step)}) {
        GpuConstants next = best;
        next.*constant.place = std::clamp(best.*constant.place * factor, constant.least, constant.most);
        if (double value = loss(next); value < least)
          std::tie(best, least) = std::pair(next, value);
      }
  return best;
}

} // namespace

void calibrateGpu(const Arguments &arguments, MLIRContext &context) {
  std::vector<Observation> training, heldOut;
  const std::string held = arguments.text("--hold-out");
  Pool::forEach(arguments.files, context, [&](Pool pool) {
    if (!pool.problem.device->gpu)
      throw InputError("'" + pool.name + "' is not a GPU's problem");
    for (const Trial &sample : pool.samples)
      (pool.family == held ? heldOut : training)
          .push_back({pool.name, pool.family, pool.problem.device,
                      pool.problem.space->workloadOf(*sample.candidate), sample.outcome.seconds});
  });
  const GpuConstants fitted = fit(training);
  json::Object constants;
  for (const Constant &constant : kConstants)
    constants[constant.name] = fitted.*constant.place;
  json::Array rows;
  for (const Observation &each : llvm::concat<Observation>(training, heldOut))
    rows.push_back(json::Object{{"name", each.name},
                                {"family", each.family},
                                {"measured_seconds", each.seconds},
                                {"predicted_seconds", each.predict({})},
                                {"refitted_seconds", each.predict(fitted)}});
  llvm::outs() << json::Value(json::Object{{"constants", std::move(constants)}, {"times", std::move(rows)}})
               << "\n";
}

} // namespace nautilus::tuning

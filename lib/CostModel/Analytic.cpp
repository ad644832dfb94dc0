#include "nautilus/CostModel/Analytic.h"

#include <cmath>

namespace nautilus {

double KernelTime::seconds(int processors) const {
  // Equal tasks go in waves. Unequal ones fill the last wave, if they start longest first.
  double waves = tasks / processors;
  double busy = longestSeconds > 1.05 * taskSeconds ? std::max((waves + 0.25) * taskSeconds, longestSeconds)
                                                    : std::ceil(waves) * taskSeconds;
  // The slower of the two decides, and they hinder each other where they are close.
  constexpr double kSharpness = 6;
  double slower = std::max(busy, memorySeconds),
         ratio = slower > 0 ? std::min(busy, memorySeconds) / slower : 0;
  return launchSeconds + slower * std::pow(1 + std::pow(ratio, kSharpness), 1 / kSharpness);
}

double totalSeconds(llvm::ArrayRef<KernelTime> kernels, int processors) {
  double seconds = 0;
  for (const KernelTime &kernel : kernels)
    seconds += kernel.seconds(processors);
  return seconds;
}

std::vector<KernelEstimate> estimate(const Workload &workload, const Device &device) {
  std::vector<KernelEstimate> estimates;
  for (const KernelWork &work : workload) {
    KernelTime &time =
        estimates.emplace_back(device.gpu ? estimateOnGpu(work, device) : estimateOnCpu(work, device)).time;
    for (double *seconds :
         {&time.taskSeconds, &time.longestSeconds, &time.memorySeconds, &time.launchSeconds})
      *seconds *= work.steps;
  }
  return estimates;
}

std::vector<KernelTime> timesOf(llvm::ArrayRef<KernelEstimate> estimates) {
  std::vector<KernelTime> times;
  for (const KernelEstimate &kernel : estimates)
    times.push_back(kernel.time);
  return times;
}

} // namespace nautilus

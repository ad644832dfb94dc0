#pragma once

#include "nautilus/CostModel/Workload.h"

namespace nautilus {

/// The bytes that a kernel's access takes from beyond a cache. A tensor that fits is fetched once; of a
/// larger one, tasks that run together share what they can.
inline double bytesBeyond(double cacheBytes, const KernelWork::Access &access, const KernelWork &work) {
  double requested = access.bytes * access.runs * work.tasks, once = std::min(requested, access.tensorBytes);
  double missing = std::clamp(2 * access.tensorBytes / cacheBytes - 1, 0.0, 1.0);
  return once + missing * std::max(0.0, requested * access.distinct - once);
}

/// How much longer than the average task the longest is.
inline double unevenness(const KernelWork &work) { return (work.mostTrips + 1) / (work.trips + 1); }

} // namespace nautilus

// A kernel's time, from its counts and the device's description.
#pragma once

#include "nautilus/CostModel/Workload.h"
#include "nautilus/Device/Device.h"

namespace nautilus {

/// A kernel's time, before the number of processors is known.
struct KernelTime {
  double tasks = 0;
  /// What the average task, and the longest, take of one processor.
  double taskSeconds = 0, longestSeconds = 0;
  /// The traffic to and from main memory at its full speed.
  double memorySeconds = 0, launchSeconds = 0;

  double seconds(int processors) const;
};

double totalSeconds(llvm::ArrayRef<KernelTime> kernels, int processors);

struct KernelEstimate {
  KernelTime time;
  /// The cycles of the average task, by cause. On a GPU they overlap.
  double products = 0, arithmetic = 0, transcendentals = 0, reductions = 0, copies = 0, overhead = 0;
  /// The largest share of a store that the tiles need: a GPU's registers or shared memory, or a CPU's second
  /// cache.
  double pressure = 0;
};

/// What a GPU's description does not say. benchmarks/tuning/calibrate.py fits these to an H100.
struct GpuConstants {
  double launchSeconds = 1.93e-6;
  /// The shares of the peak rates that a kernel keeps up.
  double matrixShare = 0.95, memoryShare = 0.96;
  /// Into one processor.
  double cacheBytesPerCycle = 64;
  /// To fill a task's pipeline and drain it, and for each trip of a loop.
  double taskCycles = 2330, tripCycles = 5;
  /// Instructions issued for each operation on an element.
  double instructions = 2.85;
  /// The share of the shorter of two overlapped activities that still shows.
  double exposed = 0.265;
};

KernelEstimate estimateOnCpu(const KernelWork &work, const Device &device);
KernelEstimate estimateOnGpu(const KernelWork &work, const Device &device,
                             const GpuConstants &constants = {});

std::vector<KernelEstimate> estimate(const Workload &workload, const Device &device);
std::vector<KernelTime> timesOf(llvm::ArrayRef<KernelEstimate> estimates);

} // namespace nautilus

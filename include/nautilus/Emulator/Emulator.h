// What the emulators export beside CUDA's or HIP's API. The state is per library, and calls are serialised.
// AMD's has no nautilusEmulatorSetDevice, and its lines are those of LLVM IR.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct NautilusEmulatorCounters {
  /// 2 M N K for each matrix instruction.
  uint64_t tensorCoreFlops;
  /// Floating-point work of active lanes: 2 for an fma, 1 for other arithmetic and special functions.
  uint64_t scalarFlops;
  /// Passes over shared memory beyond the fewest that an access of that width needs.
  uint64_t bankConflicts;
  /// Every byte of global memory requested, a multicast once.
  uint64_t globalBytes;
  /// 32-byte sectors that miss an LRU model of L2, and write-backs.
  uint64_t dramBytes;
};

/// Reads the counters and resets them.
void nautilusEmulatorTakeCounters(struct NautilusEmulatorCounters *counters);

/// What went wrong in the last module load, tensor map or launch, with its PTX line; "" if nothing did.
const char *nautilusEmulatorLastFault(void);

/// Chooses how warps interleave and how late asynchronous operations complete.
void nautilusEmulatorSetSeed(uint64_t seed);

/// Nonzero makes matrix instructions round as the device does, which is slower than the default f32 sums.
void nautilusEmulatorSetHardwareRounding(int enabled);

/// Makes the device an H100 (90, the default), an A100 (80) or an RTX 5090 (120), from the next call on.
/// Returns 0, or CUDA_ERROR_INVALID_VALUE for any other number.
int nautilusEmulatorSetDevice(int capability);

/// How often warps have executed each line of PTX since the last take; `counts[0]` is for line 1. Returns how
/// many lines there are to report. If `lines` is fewer, it writes and resets nothing, so a first call can ask
/// the size.
size_t nautilusEmulatorTakeLineCounts(uint64_t *counts, size_t lines);

/// The forms of tensor-core, copy and barrier instructions executed since the last call, one a line.
/// The text lasts until the next call.
const char *nautilusEmulatorTakeForms(void);

#ifdef __cplusplus
}
#endif

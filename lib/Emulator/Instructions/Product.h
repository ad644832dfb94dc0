// The arithmetic of the tensor cores, for one warp's 16 rows.
#pragma once

#include "Machine/Limits.h"
#include "Ptx/Program.h"

namespace nautilus::emulator {

/// D[16, N] += A[16, K] B[K, N], with the operands already widened to f32.
struct Product {
  static constexpr unsigned rows = 16, mostColumns = 256, mostDepth = 32;

  unsigned columns, depth;
  Type aType, bType;
  alignas(64) float a[mostDepth][rows];
  alignas(64) float b[mostDepth][mostColumns];
  /// The accumulator's registers. Lane l of register 4 j + i has row l / 4 + 8 (i / 2), column 8 j + 2 (l mod
  /// 4) + i mod 2.
  float *d[mostColumns / 2];
};

/// Adds the exact products one at a time, rounding to nearest in f32.
void accumulate(const Product &product);

/// Rounds as hardware does. The products and the accumulator are aligned to the largest exponent among them
/// and truncated; their exact sum is truncated again.
void accumulateAsHardware(const Product &product, const Adder &adder);

} // namespace nautilus::emulator

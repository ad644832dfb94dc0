// Holds a result to the reference interpreter's.
#pragma once

#include "nautilus/Tensors/HostTensor.h"

namespace nautilus {

/// A real element passes if |actual - expected| <= relative * (|expected| + rms(expected)) + absolute, and a
/// result needs rms(actual - expected) <= relative / 5 * rms(expected) + absolute. An integer must be exact.
struct Tolerance {
  double relative = 0, absolute = 0;
  /// How many elements may fail.
  uint64_t mismatches = 0;
};

/// The relative tolerance of values that have passed through this real type.
double toleranceOf(Element element);

struct Comparison {
  bool passed = true;
  uint64_t mismatches = 0;
  /// rms(actual - expected) / rms(expected), over the elements that pass.
  double rmsError = 0;
  /// The element of the greatest |actual - expected| / (|expected| + rms(expected)), and that error.
  size_t worst = 0;
  double worstError = 0;
};

Comparison compare(const HostTensor &actual, const reference::Result &expected, Tolerance tolerance);

} // namespace nautilus

#include "nautilus/Tensors/Compare.h"

#include <cmath>

namespace nautilus {

double toleranceOf(Element element) {
  constexpr double kByType[] = {6e-3, 5e-2, 1e-4, 1e-10, 0.13, 0.26};
  return isReal(element) ? kByType[static_cast<size_t>(element)] : 0;
}

namespace {
/// The root mean square of finite values. The squares of doubles need the wider type.
struct Rms {
  long double squares = 0;
  size_t count = 0;

  void add(double value) {
    if (!std::isfinite(value))
      return;
    squares += static_cast<long double>(value) * value;
    ++count;
  }
  double value() const { return count ? std::sqrt(squares / count) : 0; }
};
} // namespace

/// Infinite where just one of the two is a NaN or an infinity.
static double distance(double actual, double expected, Element element) {
  // The reference keeps the range of f64 in a result that has no cast.
  if (actual == expected || (std::isnan(actual) && std::isnan(expected)) ||
      ((actual == 0 || std::isinf(actual)) && actual == reference::roundToReal(expected, element)))
    return 0;
  return std::isfinite(actual) && std::isfinite(expected) ? std::abs(actual - expected) : INFINITY;
}

Comparison compare(const HostTensor &actual, const reference::Result &expected, Tolerance tolerance) {
  Comparison outcome;
  auto record = [&](size_t position, double error, bool passes) {
    // An element that fails is worse than any that passes.
    bool isFirstFailure = !passes && outcome.mismatches++ == 0;
    if (isFirstFailure || (error > outcome.worstError && (!passes || !outcome.mismatches))) {
      outcome.worst = position;
      outcome.worstError = error;
    }
  };
  const reference::Array &first = expected.values;
  const reference::Array &second = expected.skippingMasked ? *expected.skippingMasked : first;

  for (size_t i = 0; i < first.integers.size(); ++i)
    if (int64_t value = actual.integer(i); value != first.integers[i] && value != second.integers[i])
      record(i, std::max(1.0, std::abs(static_cast<double>(value) - static_cast<double>(first.integers[i]))),
             false);

  Rms size, errors;
  for (double value : second.reals)
    size.add(value);
  const double rms = size.value();
  for (size_t i = 0; i < first.reals.size(); ++i) {
    double value = actual.real(i);
    double wanted = std::isnan(first.reals[i]) && !std::isnan(value) ? second.reals[i] : first.reals[i];
    double error = distance(value, wanted, actual.element), scale = std::abs(wanted) + rms;
    bool passes =
        error == 0 || (std::isfinite(error) && error <= tolerance.relative * scale + tolerance.absolute);
    record(i, error == 0 || std::isinf(error) ? error : error / scale, passes);
    if (passes && std::isfinite(wanted))
      errors.add(error);
  }
  outcome.rmsError = rms > 0 ? errors.value() / rms : 0;
  outcome.passed = outcome.mismatches <= tolerance.mismatches &&
                   errors.value() <= tolerance.relative / 5 * rms + tolerance.absolute;
  return outcome;
}

} // namespace nautilus

#include "nautilus/Reference/Reference.h"

#include <cmath>

namespace nautilus::reference {

namespace {
struct Format {
  int significandBits;
  /// Of the smallest normal number.
  int leastExponent;
  double largest;
  bool saturates;
};
} // namespace

static Format formatOf(Element element) {
  switch (element) {
  case Element::F16:
    return {11, -14, 0x1.ffcp15, false};
  case Element::BF16:
    return {8, -126, 0x1.fep127, false};
  case Element::F32:
    return {24, -126, 0x1.fffffep127, false};
  case Element::F8E4M3FN:
    return {4, -6, 0x1.cp8, true};
  case Element::F8E5M2:
    return {3, -14, 0x1.cp15, true};
  default:
    llvm_unreachable("not a narrow real type");
  }
}

double roundToReal(double value, Element element) {
  if (element == Element::F64 || std::isnan(value) || value == 0)
    return value;
  Format format = formatOf(element);
  if (std::isfinite(value)) {
    int lastPlace = std::max(std::ilogb(value), format.leastExponent) - format.significandBits + 1;
    value = std::ldexp(std::nearbyint(std::ldexp(value, -lastPlace)), lastPlace);
  }
  if (std::abs(value) > format.largest)
    return std::copysign(format.saturates ? format.largest : INFINITY, value);
  return value;
}

int64_t saturate(int64_t value, Element element) {
  switch (element) {
  case Element::I1:
    return value != 0;
  case Element::I8:
    return std::clamp<int64_t>(value, INT8_MIN, INT8_MAX);
  case Element::UI8:
    return std::clamp<int64_t>(value, 0, UINT8_MAX);
  case Element::I32:
    return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
  default:
    return value;
  }
}

int64_t roundToInteger(double value, Element element) {
  if (element == Element::I1)
    return value != 0;
  if (std::isnan(value))
    return 0;
  return saturate(value >= 0x1p63   ? INT64_MAX
                  : value < -0x1p63 ? INT64_MIN
                                    : static_cast<int64_t>(value),
                  element);
}

} // namespace nautilus::reference

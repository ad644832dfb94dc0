#pragma once

#include "nautilus/Module/Element.h"

#include <string>

namespace nautilus::measure {

/// An element passes if |actual - expected| <= relative * (|expected| + rms(expected)) + absolute.
struct Leeway {
  double relative = 0, absolute = 0, mismatches = 0;
};

/// Empty if two dense tensors agree, and otherwise how they do not.
std::string disagreement(std::string_view actual, std::string_view expected, Element element, Leeway leeway);

} // namespace nautilus::measure

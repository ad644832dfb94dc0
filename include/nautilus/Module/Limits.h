// The most that a Module may hold or ask for. Each is far above real use.
#pragma once

#include <cstddef>

namespace nautilus {

inline constexpr size_t kLongestSizeExpr = 4096;
inline constexpr size_t kMostDimensions = 64;

} // namespace nautilus

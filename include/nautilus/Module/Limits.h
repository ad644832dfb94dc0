// The most that a Module may hold or ask for. Each is far above real use.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nautilus {

inline constexpr size_t kLongestSizeExpr = 4096;
inline constexpr size_t kMostDimensions = 64;
/// Of one tensor, or of a workspace.
inline constexpr int64_t kMostBufferBytes = int64_t{1} << 48;

} // namespace nautilus

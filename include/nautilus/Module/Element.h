#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace nautilus {

/// The storage types of the language. In memory an i1 is a byte that holds 0 or 1.
enum class Element : uint8_t { F16, BF16, F32, F64, F8E4M3FN, F8E5M2, I1, I8, UI8, I32, I64 };

inline constexpr std::array<std::string_view, 11> kElementNames = {
    "f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2", "i1", "i8", "ui8", "i32", "i64"};

constexpr std::string_view nameOf(Element element) { return kElementNames[static_cast<size_t>(element)]; }

constexpr std::optional<Element> elementNamed(std::string_view name) {
  for (size_t i = 0; i < kElementNames.size(); ++i)
    if (kElementNames[i] == name)
      return static_cast<Element>(i);
  return std::nullopt;
}

constexpr int64_t bytesOf(Element element) {
  constexpr std::array<int64_t, 11> bytes = {2, 2, 4, 8, 1, 1, 1, 1, 1, 4, 8};
  return bytes[static_cast<size_t>(element)];
}

constexpr bool isReal(Element element) { return element <= Element::F8E5M2; }

} // namespace nautilus

// PTX's fundamental types, and conversions between its floating-point formats and double.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace nautilus::emulator {

// clang-format off
enum class Type : uint8_t {
  Pred, B8, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64,
  E4M3, E5M2, F16, BF16, TF32, F32, F64, E4M3x2, E5M2x2, F16x2, BF16x2,
};
// clang-format on

enum class Rounding : uint8_t { NearestEven, Zero, Down, Up, NearestAway };

std::optional<Type> parseType(std::string_view name);
unsigned bitsOf(Type type);
/// The type of each half of a packed pair; any other type is its own element.
Type elementOf(Type type);
inline unsigned bytesOf(Type type) { return bitsOf(type) / 8; }
inline bool isFloat(Type type) { return type >= Type::E4M3; }
inline bool isPair(Type type) { return type >= Type::E4M3x2; }
inline bool isSigned(Type type) { return type >= Type::S8 && type <= Type::S64; }

/// The low bits of `bits` that the type has, extended by its signedness.
inline uint64_t extend(uint64_t bits, unsigned width, bool isSigned) {
  bits <<= 64 - width;
  return isSigned ? uint64_t(int64_t(bits) >> (64 - width)) : bits >> (64 - width);
}

/// The exponent of the format's least normal number.
int leastExponent(Type type);
double decodeFloat(Type type, uint64_t bits);
/// With `finite`, an overflow or an infinity gives the largest finite number. Every NaN becomes the GPU's.
uint64_t encodeFloat(Type type, double value, Rounding rounding = Rounding::NearestEven, bool finite = false);
/// The value of every bit pattern of an 8-bit or 16-bit format.
const float *valueTable(Type type);

} // namespace nautilus::emulator

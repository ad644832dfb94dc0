#include "Ptx/Types.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace nautilus::emulator {
namespace {

struct TypeFacts {
  std::string_view name;
  unsigned bits;
  unsigned exponentBits = 0;
  unsigned fractionBits = 0;
};

constexpr TypeFacts facts[] = {
    {"pred", 1},        {"b8", 8},          {"b16", 16},         {"b32", 32},        {"b64", 64},
    {"u8", 8},          {"u16", 16},        {"u32", 32},         {"u64", 64},        {"s8", 8},
    {"s16", 16},        {"s32", 32},        {"s64", 64},         {"e4m3", 8, 4, 3},  {"e5m2", 8, 5, 2},
    {"f16", 16, 5, 10}, {"bf16", 16, 8, 7}, {"tf32", 32, 8, 10}, {"f32", 32, 8, 23}, {"f64", 64, 11, 52},
    {"e4m3x2", 16},     {"e5m2x2", 16},     {"f16x2", 32},       {"bf16x2", 32}};

const TypeFacts &factsOf(Type type) { return facts[unsigned(type)]; }

/// A tf32 number sits at the top of its word.
constexpr unsigned tf32Padding = 13;

/// The magnitude bits of the largest finite number. E4M3 has no infinity, and one NaN.
uint64_t largestFinite(Type type) {
  const TypeFacts &format = factsOf(type);
  return type == Type::E4M3 ? 0x7e : (((1ull << format.exponentBits) - 1) << format.fractionBits) - 1;
}

std::vector<float> tabulate(Type type) {
  const TypeFacts &format = factsOf(type);
  const unsigned half = 1u << (format.bits - 1);
  std::vector<float> values(2 * half);
  for (unsigned bits = 0; bits < half; ++bits) {
    int exponent = int(bits >> format.fractionBits);
    unsigned significand =
        (bits & ((1u << format.fractionBits) - 1)) | (exponent ? 1u << format.fractionBits : 0);
    float value = float(
        std::ldexp(significand, std::max(exponent - 1, 0) + leastExponent(type) - int(format.fractionBits)));
    if (bits > largestFinite(type))
      value = bits == largestFinite(type) + 1 && type != Type::E4M3 ? INFINITY : NAN;
    values[bits] = value;
    values[half + bits] = -value;
  }
  return values;
}

template <Type Format>
const float *cachedTable() {
  static const std::vector<float> values = tabulate(Format);
  return values.data();
}

} // namespace

std::optional<Type> parseType(std::string_view name) {
  for (const TypeFacts &entry : facts)
    if (entry.name == name)
      return Type(&entry - facts);
  return std::nullopt;
}

unsigned bitsOf(Type type) { return factsOf(type).bits; }

Type elementOf(Type type) {
  return isPair(type) ? Type(unsigned(type) - unsigned(Type::E4M3x2) + unsigned(Type::E4M3)) : type;
}

int leastExponent(Type type) { return 2 - (1 << (factsOf(type).exponentBits - 1)); }

const float *valueTable(Type type) {
  switch (type) {
  case Type::E4M3:
    return cachedTable<Type::E4M3>();
  case Type::E5M2:
    return cachedTable<Type::E5M2>();
  case Type::F16:
    return cachedTable<Type::F16>();
  default:
    return cachedTable<Type::BF16>();
  }
}

double decodeFloat(Type type, uint64_t bits) {
  switch (type) {
  case Type::F64:
    return std::bit_cast<double>(bits);
  case Type::F32:
    return std::bit_cast<float>(uint32_t(bits));
  case Type::TF32:
    return std::bit_cast<float>(uint32_t(bits) >> tf32Padding << tf32Padding);
  case Type::BF16:
    return std::bit_cast<float>(uint32_t(bits) << 16);
  default:
    return valueTable(type)[extend(bits, bitsOf(type), false)];
  }
}

uint64_t encodeFloat(Type type, double value, Rounding rounding, bool finite) {
  const uint64_t bits = std::bit_cast<uint64_t>(value);
  if (type == Type::F64)
    return bits;
  const TypeFacts &format = factsOf(type);
  const unsigned padding = type == Type::TF32 ? tf32Padding : 0;
  const uint64_t signBit = 1ull << (format.exponentBits + format.fractionBits);
  if (std::isnan(value))
    return (signBit - 1) << padding;

  const bool negative = bits >> 63;
  const int biased = int(bits >> 52 & 0x7ff), least = leastExponent(type);
  const uint64_t significand = (bits & ((1ull << 52) - 1)) | uint64_t(biased != 0) << 52;
  const int exponent = std::max(biased - 1023, least);
  const int dropped = std::min(52 - int(format.fractionBits) + exponent - (biased - 1023), 62);
  const uint64_t kept = significand >> dropped, rest = significand - (kept << dropped);
  const uint64_t half = 1ull << (dropped - 1);
  const bool nearest = rounding == Rounding::NearestEven || rounding == Rounding::NearestAway;
  const bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  const bool up =
      nearest ? rest + ((kept & 1) | (rounding == Rounding::NearestAway)) > half : outward && rest;

  uint64_t magnitude = (uint64_t(exponent - least) << format.fractionBits) + kept + up;
  if (const uint64_t largest = largestFinite(type); magnitude > largest)
    magnitude = largest + (!finite && (nearest || outward || std::isinf(value)));
  return (magnitude | (negative ? signBit : 0)) << padding;
}

} // namespace nautilus::emulator

// What each element-wise function of the language means. `use` is given it as a function of scalars.
#pragma once

#include "nautilus/Reference/Reference.h"

#include <cmath>

namespace nautilus::reference {

inline int64_t wrappingAdd(int64_t a, int64_t b) { return static_cast<uint64_t>(a) + b; }
inline int64_t wrappingSub(int64_t a, int64_t b) { return static_cast<uint64_t>(a) - b; }
inline int64_t wrappingMul(int64_t a, int64_t b) { return static_cast<uint64_t>(a) * b; }

inline int64_t floorDiv(int64_t a, int64_t b) {
  if (b == 0 || b == -1)
    return wrappingMul(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

inline int64_t modulo(int64_t a, int64_t b) {
  return b == 0 ? 0 : wrappingSub(a, wrappingMul(floorDiv(a, b), b));
}

inline double modulo(double a, double b) {
  double rest = b == 0 ? 0 : std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

inline double floorDiv(double a, double b) {
  if (b == 0)
    return 0;
  double rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
}

inline double minimum(double a, double b) { return a < b || std::isnan(a) ? a : b; }
inline double maximum(double a, double b) { return a > b || std::isnan(a) ? a : b; }

/// A function of one operand ignores its second.
template <typename Use>
void withIntegerFunction(Kind kind, Use use) {
  using T = int64_t;
  // clang-format off
  switch (kind) {
  case Kind::Add:       return use([](T a, T b) { return wrappingAdd(a, b); });
  case Kind::Sub:       return use([](T a, T b) { return wrappingSub(a, b); });
  case Kind::Mul:       return use([](T a, T b) { return wrappingMul(a, b); });
  case Kind::FloorDiv:  return use([](T a, T b) { return floorDiv(a, b); });
  case Kind::Mod:       return use([](T a, T b) { return modulo(a, b); });
  case Kind::Min:       return use([](T a, T b) { return std::min(a, b); });
  case Kind::Max:       return use([](T a, T b) { return std::max(a, b); });
  case Kind::Neg:       return use([](T a, T) { return wrappingSub(0, a); });
  case Kind::Abs:       return use([](T a, T) { return a < 0 ? wrappingSub(0, a) : a; });
  case Kind::Less:      return use([](T a, T b) { return a < b; });
  case Kind::LessEqual: return use([](T a, T b) { return a <= b; });
  case Kind::Equal:     return use([](T a, T b) { return a == b; });
  case Kind::And:       return use([](T a, T b) { return a && b; });
  case Kind::Or:        return use([](T a, T b) { return a || b; });
  case Kind::Not:       return use([](T a, T) { return !a; });
  case Kind::Exact:     return use([](T a, T) { return a; });
  default:              llvm_unreachable("not a function of integers");
  }
  // clang-format on
}

template <typename Use>
void withRealFunction(Kind kind, Use use) {
  using T = double;
  // clang-format off
  switch (kind) {
  case Kind::Add:       return use([](T a, T b) { return a + b; });
  case Kind::Sub:       return use([](T a, T b) { return a - b; });
  case Kind::Mul:       return use([](T a, T b) { return a * b; });
  case Kind::Div:       return use([](T a, T b) { return a / b; });
  case Kind::FloorDiv:  return use([](T a, T b) { return floorDiv(a, b); });
  case Kind::Mod:       return use([](T a, T b) { return modulo(a, b); });
  case Kind::Pow:       return use([](T a, T b) { return b == 2 ? a * a : std::pow(a, b); });
  case Kind::Min:       return use([](T a, T b) { return minimum(a, b); });
  case Kind::Max:       return use([](T a, T b) { return maximum(a, b); });
  case Kind::Neg:       return use([](T a, T) { return -a; });
  case Kind::Abs:       return use([](T a, T) { return std::abs(a); });
  case Kind::Less:      return use([](T a, T b) { return a < b; });
  case Kind::LessEqual: return use([](T a, T b) { return a <= b; });
  case Kind::Equal:     return use([](T a, T b) { return a == b; });
  case Kind::Exp:       return use([](T a, T) { return std::exp(a); });
  case Kind::Exp2:      return use([](T a, T) { return std::exp2(a); });
  case Kind::Expm1:     return use([](T a, T) { return std::expm1(a); });
  case Kind::Log:       return use([](T a, T) { return std::log(a); });
  case Kind::Log2:      return use([](T a, T) { return std::log2(a); });
  case Kind::Log1p:     return use([](T a, T) { return std::log1p(a); });
  case Kind::Sqrt:      return use([](T a, T) { return std::sqrt(a); });
  case Kind::Rsqrt:     return use([](T a, T) { return 1 / std::sqrt(a); });
  case Kind::Sin:       return use([](T a, T) { return std::sin(a); });
  case Kind::Cos:       return use([](T a, T) { return std::cos(a); });
  case Kind::Tanh:      return use([](T a, T) { return std::tanh(a); });
  case Kind::Erf:       return use([](T a, T) { return std::erf(a); });
  case Kind::Floor:     return use([](T a, T) { return std::floor(a); });
  case Kind::Ceil:      return use([](T a, T) { return std::ceil(a); });
  case Kind::Round:     return use([](T a, T) { return std::nearbyint(a); });
  case Kind::Exact:     return use([](T a, T) { return a; });
  default:              llvm_unreachable("not a function of reals");
  }
  // clang-format on
}

} // namespace nautilus::reference

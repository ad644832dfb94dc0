// cvt, between any two of the integer and floating-point types.
#include "Instructions/Lanewise.h"

#include <cmath>
#include <functional>

namespace nautilus::emulator {
namespace {

using Bits = uint64_t;
enum Flag : uint32_t { Flush = 1, Saturate = 2, Finite = 4, Relu = 8, ToIntegral = 16 };

__int128 integerOf(Type type, Bits bits) {
  bits = extend(bits, bitsOf(type), isSigned(type));
  return isSigned(type) ? __int128(int64_t(bits)) : __int128(bits);
}

Bits clampTo(Type type, __int128 value) {
  const __int128 end = __int128(1) << (bitsOf(type) - isSigned(type));
  return Bits(std::clamp<__int128>(value, isSigned(type) ? -end : 0, end - 1));
}

/// ftz applies to f32 alone.
double flush(const Instruction &in, Type type, double value) {
  return in.flags & Flush && type == Type::F32 && std::abs(value) < 0x1p-126 ? std::copysign(0.0, value)
                                                                             : value;
}

double readFloat(const Instruction &in, Bits bits) {
  const double value = flush(in, in.sourceType, decodeFloat(elementOf(in.sourceType), bits));
  if (!(in.flags & ToIntegral))
    return value;
  switch (in.rounding) {
  case Rounding::Zero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  default:
    return std::nearbyint(value);
  }
}

Bits writeFloat(const Instruction &in, double value) {
  if (in.flags & Saturate)
    value = value > 0 ? std::min(value, 1.0) : 0;
  if (in.flags & Relu && value <= 0)
    value = 0;
  return encodeFloat(elementOf(in.type), flush(in, in.type, value), in.rounding, in.flags & Finite);
}

Bits integerToInteger(const Instruction &in, Bits a, Bits, Bits, Bits) {
  const __int128 value = integerOf(in.sourceType, a);
  return in.flags & Saturate ? clampTo(in.type, value) : Bits(integerOf(in.type, Bits(value)));
}

Bits integerToFloat(const Instruction &in, Bits a, Bits, Bits, Bits) {
  const __int128 value = integerOf(in.sourceType, a);
  Bits magnitude = Bits(value < 0 ? -value : value);
  // Low bits that double cannot hold become one sticky bit, so that only the second rounding counts.
  if (in.type != Type::F64 && magnitude >> 53)
    magnitude = (magnitude & ~0x7ffull) | (magnitude & 0x7ff ? 0x800 : 0);
  return writeFloat(in, value < 0 ? -double(magnitude) : double(magnitude));
}

Bits floatToInteger(const Instruction &in, Bits a, Bits, Bits, Bits) {
  const double value = readFloat(in, a);
  if (std::isnan(value))
    return in.sourceType == Type::F64 || bitsOf(in.type) == 64 ? 1ull << (bitsOf(in.type) - 1) : 0;
  return clampTo(in.type, __int128(std::clamp(value, -0x1p65, 0x1p65)));
}

Bits floatToFloat(const Instruction &in, Bits a, Bits b, Bits, Bits) {
  if (!isPair(in.type))
    return writeFloat(in, readFloat(in, a));
  const bool packed = isPair(in.sourceType);
  const Bits high = packed ? a >> bitsOf(in.sourceType) / 2 : a, low = packed ? a : b;
  return writeFloat(in, readFloat(in, high)) << bitsOf(in.type) / 2 | writeFloat(in, readFloat(in, low));
}

} // namespace

Handler decodeConversion(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "cvt")
    return nullptr;
  const Type to = in.type = decoder.takeType(), from = in.sourceType = decoder.takeType();
  const int rounding = decoder.takeOneOf({"rn", "rz", "rm", "rp", "rna"});
  const int integral = decoder.takeOneOf({"rni", "rzi", "rmi", "rpi"});
  in.rounding = Rounding(std::max({rounding, integral, 0}));
  in.flags = integral >= 0 ? ToIntegral : 0;
  for (auto [modifier, flag] :
       {std::pair{"ftz", Flush}, {"sat", Saturate}, {"satfinite", Finite}, {"relu", Relu}})
    in.flags |= decoder.take(modifier) ? flag : 0;
  in.d = decoder.result(to, Decoder::OrWider);
  in.a = decoder.source(from, Decoder::OrWider);
  if (isPair(to) && !isPair(from))
    in.b = decoder.source(from);

  if (isFloat(from))
    return isFloat(to) ? perLane<floatToFloat> : perLane<floatToInteger>;
  if (to == Type::F64 && bitsOf(from) == 64 && in.rounding != Rounding::NearestEven)
    decoder.refuse("the emulator converts 64-bit integers to f64 only with .rn");
  if (isFloat(to))
    return perLane<integerToFloat>;
  // Addresses are made of these three.
  if (!in.flags && bitsOf(to) == 64 && bitsOf(from) == 32 && !in.a.wide)
    return isSigned(from) ? lanewise<std::identity, int64_t, int32_t>
                          : lanewise<std::identity, uint64_t, uint32_t>;
  if (!in.flags && bitsOf(to) == 32 && bitsOf(from) == 64 && !in.d.wide)
    return lanewise<std::identity, uint32_t, uint64_t>;
  return perLane<integerToInteger>;
}

} // namespace nautilus::emulator

// setp, set and testp. A comparison is the set of outcomes that it accepts.
#include "Instructions/Lanewise.h"

#include <cmath>

namespace nautilus::emulator {
namespace {

enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
enum Flag : uint32_t { And = 0, Or = 1, Xor = 2, Combination = 3, Flush = 4 };

template <typename T>
[[gnu::always_inline]] inline bool accepts(uint32_t outcomes, T a, T b) {
  return outcomes & (a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered);
}

Mask combine(Warp &warp, const Instruction &in, Mask result) {
  const Mask other = warp.predicate(in.c);
  const uint32_t combination = in.flags & Combination;
  return combination == And ? result & other : combination == Or ? result | other : result ^ other;
}

Step finish(Warp &warp, const Instruction &in, Mask first, Mask second, Mask mask) {
  first = combine(warp, in, first);
  warp.setPredicate(in.p, combine(warp, in, second), mask);
  warp.setPredicate(in.d, first, mask);
  return Step::Next;
}

template <typename T>
Step compareNative(Warp &warp, const Instruction &in, Mask mask) {
  const auto *a = warp.lanes<Stored<T>>(in.a), *b = warp.lanes<Stored<T>>(in.b);
  Mask result = 0;
#pragma clang loop unroll(full)
  for (unsigned lane = 0; lane < warpSize; ++lane)
    result |= accepts(in.mode, T(a[lane]), T(b[lane])) ? 1u << lane : 0;
  return finish(warp, in, result, ~result, mask);
}

/// Compares the low or the high element of each lane, for any type.
Mask compareElements(Warp &warp, const Instruction &in, bool high, Mask mask) {
  const Type type = elementOf(in.sourceType);
  const double least = in.flags & Flush ? std::ldexp(1.0, leastExponent(type)) : 0;
  Mask result = 0;
  for (unsigned lane : Lanes{mask}) {
    const uint64_t a = warp.get(in.a, lane) >> 16 * high, b = warp.get(in.b, lane) >> 16 * high;
    auto real = [&](uint64_t bits) {
      return std::abs(decodeFloat(type, bits)) < least ? 0 : decodeFloat(type, bits);
    };
    auto ordinal = [&](uint64_t bits) {
      return extend(bits, bitsOf(type), isSigned(type)) ^ uint64_t(isSigned(type)) << 63;
    };
    result |=
        Mask(isFloat(type) ? accepts(in.mode, real(a), real(b)) : accepts(in.mode, ordinal(a), ordinal(b)))
        << lane;
  }
  return result;
}

Step compareGeneral(Warp &warp, const Instruction &in, Mask mask) {
  const Mask low = compareElements(warp, in, false, mask);
  return finish(warp, in, low, isPair(in.sourceType) ? compareElements(warp, in, true, mask) : ~low, mask);
}

Step compareToValue(Warp &warp, const Instruction &in, Mask mask) {
  const bool pair = isPair(in.sourceType);
  const uint64_t truth = isFloat(in.type) ? encodeFloat(elementOf(in.type), 1) : pair ? 0xffff : 0xffffffff;
  const Mask low = combine(warp, in, compareElements(warp, in, false, mask));
  const Mask high = pair ? combine(warp, in, compareElements(warp, in, true, mask)) : 0;
  for (unsigned lane : Lanes{mask})
    warp.set(in.d, lane, (low >> lane & 1) * truth | (high >> lane & 1) * truth << 16);
  return Step::Next;
}

Step classify(Warp &warp, const Instruction &in, Mask mask) {
  Mask result = 0;
  for (unsigned lane : Lanes{mask}) {
    const double value = decodeFloat(in.type, warp.get(in.a, lane));
    const bool subnormal = value != 0 && std::abs(value) < std::ldexp(1.0, leastExponent(in.type));
    const bool classes[] = {std::isfinite(value),
                            std::isinf(value),
                            !std::isnan(value),
                            std::isnan(value),
                            std::isfinite(value) && !subnormal,
                            subnormal};
    result |= Mask(classes[in.mode]) << lane;
  }
  warp.setPredicate(in.d, result, mask);
  return Step::Next;
}

} // namespace

Handler decodeComparison(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "testp") {
    in.mode = decoder.requireOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    in.type = decoder.requireOneOf({"f32", "f64"}) ? Type::F64 : Type::F32;
    in.d = decoder.result(Type::Pred);
    in.a = decoder.source(in.type);
    return classify;
  }
  if (opcode != "setp" && opcode != "set")
    return nullptr;
  // In the order of their sets of outcomes, from 1.
  const int forUnsigned = decoder.takeOneOf({"lo", "", "ls", "hi", "", "hs"});
  in.mode = 1 + (forUnsigned >= 0 ? forUnsigned
                                  : decoder.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                                          "ltu", "equ", "leu", "gtu", "neu", "geu"}));
  const int combination = decoder.takeOneOf({"and", "or", "xor"});
  if (opcode == "set")
    in.d = decoder.result(in.type = decoder.takeType());
  else
    decoder.resultAndPredicate(in, Type::Pred);
  const Type type = in.sourceType = decoder.takeType();
  in.flags = std::max(combination, 0) | (isFloat(type) && decoder.take("ftz") ? Flush : 0);
  in.a = decoder.source(type);
  in.b = decoder.source(type);
  in.c = combination >= 0 ? decoder.source(Type::Pred) : decoder.constant(1, Type::Pred);
  if (opcode == "set")
    return compareToValue;
  if (isFloat(type))
    return type == Type::F32 && !(in.flags & Flush) ? compareNative<float> : compareGeneral;
  return forInteger(decoder, type, []<typename T>(T) -> Handler { return compareNative<T>; });
}

} // namespace nautilus::emulator

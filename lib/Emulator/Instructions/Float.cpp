// Floating-point arithmetic. The common f32 forms have handlers of their own; the rest go through double.
// Approximate instructions give the correctly rounded value, or nearly.
#include "Instructions/Lanewise.h"

#include <cfenv>
#include <cmath>

namespace nautilus::emulator {
namespace {

// clang-format off
enum Operation : uint32_t {
  Add, Subtract, Multiply, Divide, Minimum, Maximum, CopySign, Fma,
  Negate, Absolute, Reciprocal, Root, ReciprocalRoot, Exp2, Log2, Sine, Cosine, Tanh,
};
constexpr std::string_view names[] = {
  "add", "sub", "mul", "div", "min", "max", "copysign", "fma",
  "neg", "abs", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "sin", "cos", "tanh",
};
// clang-format on

enum Flag : uint32_t {
  Flush = 1,
  Saturate = 2,
  KeepNaN = 4,
  Relu = 8,
  Approximate = 16,
  FromHalf = 32,
  FromBfloat = 64
};

constexpr bool onlySetsSign(Operation operation) {
  return operation == Negate || operation == Absolute || operation == CopySign;
}
constexpr unsigned flopsOf(Operation operation) { return operation == Fma ? 2 : !onlySetsSign(operation); }

/// Unlike fmin and fmax, these order -0 below +0.
template <typename T>
[[gnu::always_inline]] inline T choose(bool larger, bool keepNaN, T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const Bits x = std::bit_cast<Bits>(a), y = std::bit_cast<Bits>(b);
  const T ordered = a == b ? std::bit_cast<T>(larger ? x & y : x | y) : (larger ? a > b : a < b) ? a : b;
  return std::isnan(a) ? (keepNaN ? a : b) : std::isnan(b) ? (keepNaN ? b : a) : ordered;
}

template <typename T>
[[gnu::always_inline]] inline T apply(Operation operation, uint32_t flags, T a, T b, T c) {
  switch (operation) {
  case Add:
    return a + b;
  case Subtract:
    return a - b;
  case Multiply:
    return a * b;
  case Divide: // div.approx multiplies by a reciprocal, which is flushed to zero for the largest divisors.
    return flags & Approximate && std::abs(b) > 0x1p126f ? a * std::copysign(T(0), b) : a / b;
  case Minimum:
  case Maximum:
    return choose(operation == Maximum, flags & KeepNaN, a, b);
  case CopySign:
    return std::copysign(b, a);
  case Fma:
    return std::fma(a, b, c);
  case Negate:
    return -a;
  case Absolute:
    return std::abs(a);
  case Reciprocal:
    return 1 / a;
  case Root:
    return std::sqrt(a);
  case ReciprocalRoot:
    return 1 / std::sqrt(a);
  case Exp2:
    return std::exp2(a);
  case Log2:
    return std::log2(a);
  case Sine:
    return std::sin(a);
  case Cosine:
    return std::cos(a);
  case Tanh:
    return std::tanh(a);
  }
  return a;
}

template <Operation Op, uint32_t Flags>
struct Single {
  [[gnu::always_inline]] static float flush(float x) {
    return Flags & Flush && std::abs(x) < 0x1p-126f ? std::copysign(0.0f, x) : x;
  }
  [[gnu::always_inline]] uint32_t operator()(float a, float b, float c) const {
    const float result = flush(apply(Op, Flags, flush(a), flush(b), flush(c)));
    return std::isnan(result) && !onlySetsSign(Op) ? 0x7fffffff : std::bit_cast<uint32_t>(result);
  }
};

template <Operation Op, uint32_t Flags = 0>
[[gnu::always_inline]] inline Step single(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.device.counters.scalarFlops += uint64_t(flopsOf(Op)) * std::popcount(mask);
  return lanewise<Single<Op, Flags>, uint32_t, float, float, float>(warp, in, mask);
}

/// The baseline instruction set has no fma, and would call the C library for each lane.
NAUTILUS_MULTIVERSION void fuseSingles(Warp &warp, const Instruction &in, Mask mask) {
  if (in.flags)
    single<Fma, Flush>(warp, in, mask);
  else
    single<Fma>(warp, in, mask);
}

template <Operation Op>
Handler singleFor(uint32_t flags) {
  return flags == 0 ? single<Op> : flags == Flush ? single<Op, Flush> : nullptr;
}

Handler fastHandler(Operation operation, uint32_t flags) {
  switch (operation) {
  case Add:
    return singleFor<Add>(flags);
  case Subtract:
    return singleFor<Subtract>(flags);
  case Multiply:
    return singleFor<Multiply>(flags);
  case Divide:
    return singleFor<Divide>(flags);
  case Minimum:
    return flags == KeepNaN ? single<Minimum, KeepNaN> : singleFor<Minimum>(flags);
  case Maximum:
    return flags == KeepNaN ? single<Maximum, KeepNaN> : singleFor<Maximum>(flags);
  case Negate:
    return singleFor<Negate>(flags);
  case Absolute:
    return singleFor<Absolute>(flags);
  case Exp2:
    return singleFor<Exp2>(flags & ~Approximate);
  case Fma:
    if (flags & ~Flush)
      return nullptr;
    return
        [](Warp &warp, const Instruction &in, Mask mask) { return fuseSingles(warp, in, mask), Step::Next; };
  default:
    return nullptr;
  }
}

/// Not inlined, so that it stays between the changes of rounding mode.
[[gnu::noinline]] void computeLanes(Warp &warp, const Instruction &in, Mask mask) {
  const Type element = elementOf(in.type);
  const double least = in.flags & Flush ? std::ldexp(1.0, leastExponent(element)) : 0;
  auto flush = [&](double x) { return std::abs(x) < least ? std::copysign(0.0, x) : x; };
  const auto operation = Operation(in.mode);
  for (unsigned lane : Lanes{mask}) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < bitsOf(in.type); shift += bitsOf(element)) {
      auto operand = [&](Register where, bool mayBeNarrow) {
        const Type narrow = in.flags & FromHalf ? Type::F16 : in.flags & FromBfloat ? Type::BF16 : element;
        return flush(decodeFloat(mayBeNarrow ? narrow : element, warp.get(where, lane) >> shift));
      };
      double result = flush(apply(operation, in.flags, operand(in.a, true), operand(in.b, operation == Fma),
                                  operand(in.c, false)));
      if (in.flags & Saturate)
        result = result > 0 ? std::min(result, 1.0) : 0;
      if (in.flags & Relu && result <= 0)
        result = 0;
      bits |= encodeFloat(element, result, in.rounding) << shift;
    }
    warp.set(in.d, lane, bits);
  }
}

Step general(Warp &warp, const Instruction &in, Mask mask) {
  constexpr int hostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  warp.cluster.device.counters.scalarFlops +=
      (uint64_t(flopsOf(Operation(in.mode))) << isPair(in.type)) * std::popcount(mask);
  const bool directed = in.rounding != Rounding::NearestEven;
  if (directed)
    std::fesetround(hostModes[unsigned(in.rounding)]);
  computeLanes(warp, in, mask);
  if (directed)
    std::fesetround(FE_TONEAREST);
  return Step::Next;
}

} // namespace

Handler decodeFloatArithmetic(Decoder &decoder, Instruction &in, Type type) {
  const auto *name = std::ranges::find(names, decoder.opcode() == "mad" ? "fma" : decoder.opcode());
  if (name == std::end(names) || bitsOf(elementOf(type)) == 8 || type == Type::TF32)
    return nullptr;
  const auto operation = Operation(in.mode = name - names);
  in.rounding = Rounding(std::max(decoder.takeOneOf({"rn", "rz", "rm", "rp"}), 0));
  for (auto [modifier, flag] : {std::pair{"ftz", Flush},
                                {"sat", Saturate},
                                {"NaN", KeepNaN},
                                {"relu", Relu},
                                {"approx", Approximate}})
    in.flags |= decoder.take(modifier) ? flag : 0;
  if (operation == Divide)
    decoder.take("full");
  // Mixed precision: the last operand and the result are f32, and the others narrow.
  if (const int narrow = type == Type::F32 ? decoder.takeOneOf({"f16", "bf16"}) : -1; narrow >= 0) {
    if (operation != Add && operation != Subtract && operation != Fma)
      return nullptr;
    in.flags |= narrow ? FromBfloat : FromHalf;
    const Type from = narrow ? Type::BF16 : Type::F16;
    in.type = type;
    in.d = decoder.result(type);
    in.a = decoder.source(from);
    in.c = in.b = decoder.source(operation == Fma ? from : type);
    if (operation == Fma)
      in.c = decoder.source(type);
    return general;
  }
  decodeOperands(decoder, in, type, operation < Fma ? 2 : operation == Fma ? 3 : 1);
  const Handler fast =
      type == Type::F32 && in.rounding == Rounding::NearestEven ? fastHandler(operation, in.flags) : nullptr;
  return fast ? fast : general;
}

} // namespace nautilus::emulator

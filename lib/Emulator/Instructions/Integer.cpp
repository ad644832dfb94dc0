// Integer arithmetic, logic and bit manipulation.
#include "Instructions/Lanewise.h"

#include <functional>

namespace nautilus::emulator {
namespace {

using Bits = uint64_t;
using Wide = __int128;

/// An operand as the unsigned type that its arithmetic wraps round in.
template <typename T>
auto wrap(T value) {
  return std::make_unsigned_t<Stored<T>>(value);
}

template <typename Function>
Handler uniformly(Decoder &decoder, Instruction &in, unsigned sources, Function) {
  decodeOperands(decoder, in, in.type, sources);
  return forInteger(decoder, in.type, []<typename T>(T) -> Handler { return lanewise<Function, T>; });
}

template <typename Function>
Step combinePredicates(Warp &warp, const Instruction &in, Mask mask) {
  warp.setPredicate(in.d, Function{}(warp.predicate(in.a), warp.predicate(in.b)), mask);
  return Step::Next;
}

template <typename Function>
Handler logic(Decoder &decoder, Instruction &in, Function function) {
  if (in.type != Type::Pred)
    return uniformly(decoder, in, 2, function);
  decodeOperands(decoder, in, in.type, 2);
  return combinePredicates<Function>;
}

template <typename Function>
Handler shift(Decoder &decoder, Instruction &in, Function) {
  decodeOperands(decoder, in, in.type, 1);
  in.b = decoder.source(Type::U32);
  return forInteger(decoder, in.type,
                    []<typename T>(T) -> Handler { return lanewise<Function, T, T, uint32_t>; });
}

Wide valueOf(const Instruction &in, Bits bits) {
  bits = extend(bits, bitsOf(in.type), isSigned(in.type));
  return isSigned(in.type) ? Wide(int64_t(bits)) : Wide(bits);
}

Bits multiplyHigh(const Instruction &in, Bits a, Bits b, Bits c, Bits) {
  return Bits(__uint128_t(valueOf(in, a)) * __uint128_t(valueOf(in, b)) >> bitsOf(in.type)) + c;
}

Handler decodeMultiply(Decoder &decoder, Instruction &in, bool adds) {
  enum { Low, High, Widening };
  const int part = decoder.requireOneOf({"lo", "hi", "wide"});
  if (part == Widening && bitsOf(in.type) == 64)
    decoder.refuse("a wide product needs a type of 16 or 32 bits");
  const Type result = part == Widening ? Type(unsigned(in.type) + 1) : in.type;
  in.d = decoder.result(result);
  in.a = decoder.source(in.type);
  in.b = decoder.source(in.type);
  in.c = adds ? decoder.source(result) : decoder.constant(0, result);
  return forInteger(decoder, in.type, [&]<typename T>(T) -> Handler {
    using Twice = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
    auto function = [](T a, T b, auto c) { return decltype(wrap(c))(a) * decltype(wrap(c))(b) + wrap(c); };
    if (part == High)
      return perLane<multiplyHigh>;
    return part == Low ? lanewise<decltype(function), T> : lanewise<decltype(function), Twice, T>;
  });
}

/// Division by zero does not trap on a GPU; it gives all ones.
template <bool Remainder>
Bits divide(const Instruction &in, Bits a, Bits b, Bits, Bits) {
  const Wide dividend = valueOf(in, a), divisor = valueOf(in, b);
  return !divisor ? ~0ull : Bits(Remainder ? dividend % divisor : dividend / divisor);
}

Bits extractField(const Instruction &in, Bits a, Bits position, Bits length, Bits) {
  const unsigned width = bitsOf(in.type), start = position & 0xff, count = length & 0xff;
  if (!count)
    return 0;
  return extend(Bits(valueOf(in, a) >> std::min(start, width)), std::min(count, 64u), isSigned(in.type));
}

Bits insertField(const Instruction &, Bits field, Bits into, Bits position, Bits length) {
  const unsigned start = position & 0xff, count = length & 0xff;
  if (!count || start >= 64)
    return into;
  const Bits mask = extend(~0ull, std::min(count, 64u), false) << start;
  return (into & ~mask) | (field << start & mask);
}

Bits permute(const Instruction &, Bits a, Bits b, Bits selectors, Bits) {
  Bits result = 0;
  for (unsigned byte = 0; byte < 4; ++byte, selectors >>= 4) {
    const auto chosen = int8_t((b << 32 | a) >> 8 * (selectors & 7));
    result |= Bits(uint8_t(selectors & 8 ? chosen >> 7 : chosen)) << 8 * byte;
  }
  return result;
}

Bits funnelShift(const Instruction &in, Bits low, Bits high, Bits amount, Bits) {
  const bool right = in.mode, clamps = in.flags;
  amount = clamps ? std::min<Bits>(amount, 32) : amount & 31;
  return (high << 32 | low) >> (right ? amount : 32 - amount);
}

Bits lookUpLogic(const Instruction &, Bits a, Bits b, Bits c, Bits table) {
  Bits result = 0;
  for (unsigned row = 0; row < 8; ++row)
    if (table >> row & 1)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  return result;
}

Bits countOnes(const Instruction &, Bits a, Bits, Bits, Bits) { return std::popcount(a); }
Bits countLeadingZeros(const Instruction &in, Bits a, Bits, Bits, Bits) {
  return bitsOf(in.type) - std::bit_width(a);
}
Bits reverse(const Instruction &in, Bits a, Bits, Bits, Bits) {
  return __builtin_bitreverse64(a) >> (64 - bitsOf(in.type));
}

Bits findLeadingBit(const Instruction &in, Bits a, Bits, Bits, Bits) {
  const Wide value = valueOf(in, a);
  const unsigned width = std::bit_width(Bits(value < 0 ? ~value : value));
  return !width ? ~0ull : in.flags ? bitsOf(in.type) - width : width - 1;
}

Handler decodeBitManipulation(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (bitsOf(in.type) < 32)
    return nullptr;
  if (opcode == "popc" || opcode == "clz" || opcode == "bfind") {
    in.flags = opcode == "bfind" && decoder.take("shiftamt");
    in.d = decoder.result(Type::U32);
    in.a = decoder.source(in.type);
    return opcode == "popc"  ? perLane<countOnes>
           : opcode == "clz" ? perLane<countLeadingZeros>
                             : perLane<findLeadingBit>;
  }
  if (opcode == "brev")
    return decodeOperands(decoder, in, in.type, 1), perLane<reverse>;
  if (opcode == "bfe") {
    decodeOperands(decoder, in, in.type, 1);
    in.b = decoder.source(Type::U32);
    in.c = decoder.source(Type::U32);
    return perLane<extractField>;
  }
  if (opcode == "bfi") {
    decodeOperands(decoder, in, in.type, 2);
    in.c = decoder.source(Type::U32);
    in.e = decoder.source(Type::U32);
    return perLane<insertField>;
  }
  if (opcode == "prmt")
    return decodeOperands(decoder, in, Type::B32, 3), perLane<permute>;
  if (opcode == "shf") {
    in.mode = decoder.requireOneOf({"l", "r"});
    in.flags = decoder.requireOneOf({"wrap", "clamp"});
    return decodeOperands(decoder, in, Type::B32, 3), perLane<funnelShift>;
  }
  if (opcode == "lop3") {
    decodeOperands(decoder, in, Type::B32, 3);
    in.e = decoder.source(Type::B32);
    return perLane<lookUpLogic>;
  }
  return nullptr;
}

/// add.cc and its kin. The carry is a register of its own, read as `c` and written as `p`.
template <bool Subtracts>
Step addWithCarry(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask}) {
    const Wide a = warp.get(in.a, lane), b = Wide(warp.get(in.b, lane)) + warp.word(in.c, lane);
    const Wide sum = Subtracts ? a - b : a + b;
    warp.set(in.d, lane, Bits(sum));
    if (in.flags)
      warp.set(in.p, lane, sum >> bitsOf(in.type) & 1);
  }
  return Step::Next;
}

Bits combineHalves(const Instruction &in, Bits a, Bits b, Bits, Bits) {
  Bits result = 0;
  for (unsigned shift : {0, 16}) {
    const Wide x = valueOf(in, a >> shift), y = valueOf(in, b >> shift);
    const Wide half = std::array{x + y, std::min(x, y), std::max(x, y)}[in.mode];
    result |= Bits(uint16_t(in.flags && half < 0 ? 0 : half)) << shift;
  }
  return result;
}

} // namespace

Handler decodeIntegerPair(Decoder &decoder, Instruction &in) {
  constexpr std::string_view opcodes[] = {"add", "min", "max"};
  in.mode = std::ranges::find(opcodes, decoder.opcode()) - opcodes;
  const int type = in.mode < std::size(opcodes) ? decoder.takeOneOf({"u16x2", "s16x2"}) : -1;
  if (type < 0)
    return in.mode = 0, nullptr;
  in.type = type ? Type::S16 : Type::U16;
  in.flags = in.mode && decoder.take("relu");
  decodeOperands(decoder, in, Type::B32, 2);
  return perLane<combineHalves>;
}

Handler decodeIntegerArithmetic(Decoder &decoder, Instruction &in, Type type) {
  const std::string_view opcode = decoder.opcode();
  const bool takesCarry = opcode == "addc" || opcode == "subc";
  if (takesCarry || opcode == "add" || opcode == "sub")
    in.flags = decoder.take("cc");
  if (takesCarry || in.flags) {
    decodeOperands(decoder, in, type, 2);
    in.p = decoder.carry();
    in.c = takesCarry ? in.p : decoder.constant(0, Type::U32);
    return opcode[0] == 's' ? addWithCarry<true> : addWithCarry<false>;
  }
  if (opcode == "add")
    return uniformly(decoder, in, 2, [](auto a, auto b) { return wrap(a) + wrap(b); });
  if (opcode == "sub")
    return uniformly(decoder, in, 2, [](auto a, auto b) { return wrap(a) - wrap(b); });
  if (opcode == "mul" || opcode == "mad")
    return decodeMultiply(decoder, in, opcode == "mad");
  if (opcode == "div" || opcode == "rem")
    return decodeOperands(decoder, in, type, 2),
           opcode == "div" ? perLane<divide<false>> : perLane<divide<true>>;
  if (opcode == "min" || opcode == "max") {
    if (opcode == "min" && isSigned(type) && decoder.take("relu"))
      return uniformly(decoder, in, 2,
                       [](auto a, auto b) { return std::max<decltype(a)>(std::min(a, b), 0); });
    if (opcode == "min")
      return uniformly(decoder, in, 2, [](auto a, auto b) { return std::min(a, b); });
    if (isSigned(type) && decoder.take("relu"))
      return uniformly(decoder, in, 2,
                       [](auto a, auto b) { return std::max<decltype(a)>(std::max(a, b), 0); });
    return uniformly(decoder, in, 2, [](auto a, auto b) { return std::max(a, b); });
  }
  if (opcode == "neg")
    return uniformly(decoder, in, 1, [](auto a) { return -wrap(a); });
  if (opcode == "abs")
    return uniformly(decoder, in, 1, [](auto a) { return a > 0 ? wrap(a) : -wrap(a); });
  if (opcode == "and")
    return logic(decoder, in, std::bit_and<>());
  if (opcode == "or")
    return logic(decoder, in, std::bit_or<>());
  if (opcode == "xor")
    return logic(decoder, in, std::bit_xor<>());
  if (opcode == "not" && type == Type::Pred) {
    decodeOperands(decoder, in, type, 1);
    in.b = decoder.constant(1, type);
    return combinePredicates<std::bit_xor<>>;
  }
  if (opcode == "not")
    return uniformly(decoder, in, 1, std::bit_not<>());
  if (opcode == "shl")
    return shift(decoder, in, [](auto a, uint32_t by) { return by < 8 * sizeof a ? wrap(a) << by : 0; });
  if (opcode == "shr")
    return shift(decoder, in, [](auto a, uint32_t by) {
      return by < 8 * sizeof a ? a >> by : a >> (8 * sizeof a - 1) >> 1;
    });
  return decodeBitManipulation(decoder, in);
}

} // namespace nautilus::emulator

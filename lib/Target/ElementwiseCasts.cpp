// Casts. Every narrow real passes through f32, which holds each of them exactly.
#include "nautilus/Target/Elementwise.h"
#include "nautilus/Target/Number.h"

#include <cmath>

using namespace mlir;

namespace nautilus {
namespace {

struct Range {
  int64_t least, most;
};

Range rangeOf(Element element) {
  if (element == Element::I1 || element == Element::UI8)
    return {0, element == Element::I1 ? 1 : 255};
  return {llvm::minIntN(8 * bytesOf(element)), llvm::maxIntN(8 * bytesOf(element))};
}

bool isEightBitReal(Element element) { return element == Element::F8E4M3FN || element == Element::F8E5M2; }

/// An f32, or the f64 that it was.
Number widen(Number x, Element from) {
  Type f16 = x.getBuilder().getF16Type(), f32 = x.getBuilder().getF32Type();
  switch (from) {
  case Element::F16:
    return x.convert<arith::ExtFOp>(f32);
  case Element::BF16:
    return (x.bits().resize(32, false) << 16).as(f32);
  case Element::F8E5M2:
    return (x.resize(16, false) << 8).as(f16).convert<arith::ExtFOp>(f32);
  case Element::F8E4M3FN: {
    // As an f16 with its exponent's top bit clear, the value is 2^8 too small, subnormals included.
    Number scaled = ((x.resize(16) << 7) & 0xbfff).as(f16).convert<arith::ExtFOp>(f32) * 256;
    return select(abs(scaled) > 448, NAN, scaled);
  }
  default:
    return x;
  }
}

/// Truncates, and sets the last bit if anything was lost. A second rounding, to at least two bits fewer, then
/// gives what one rounding would have.
Number toSingleRoundingToOdd(Number x) {
  Number single = x.convert<arith::TruncFOp>(x.getBuilder().getF32Type());
  Number kept = abs(single.convert<arith::ExtFOp>(x.element()));
  Number grew = kept > abs(x), inexact = grew | (kept < abs(x));
  return ((single.bits() + grew.resize(32)) | inexact.resize(32, false)).as(single.element());
}

Number toDoubleRoundingToOdd(Number integer) {
  Number sticky = (integer | ((integer & 0x7ff) + 0x7ff)) & ~0x7ff;
  Number fits = (integer + (int64_t{1} << 53)).belowUnsigned(int64_t{1} << 54);
  return select(fits, integer, sticky).convert<arith::SIToFPOp>(integer.getBuilder().getF64Type());
}

/// bits / 2^count, to nearest even.
Number dropBits(Number bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + (bits.shiftRightUnsigned(count) & 1)).shiftRightUnsigned(count);
}

Number toEightBits(Number x, int mantissa, int bias, double largest) {
  Number size = atMost(abs(x), largest);
  Number normal = dropBits(size.bits(), 23 - mantissa) - ((127 - bias) << mantissa);
  // The last place of `shifter` is the subnormals' step, so adding it rounds to them.
  Number shifter = x.constant(std::ldexp(1, 23 + 1 - bias - mantissa));
  Number code = select(size < std::ldexp(1, 1 - bias), (size + shifter).bits() - shifter.bits(), normal);
  return (select(x.isNan(), 0x7f, code) | (x.bits().shiftRightUnsigned(24) & 0x80)).resize(8);
}

Number realToReal(Number x, Element to) {
  Type type = registerTypeOf(to, x.getBuilder().getContext());
  if (to == Element::F64)
    return x.convert<arith::ExtFOp>(type);
  if (to == Element::F32)
    return x.convert<arith::TruncFOp>(type);
  if (x.isDouble())
    x = toSingleRoundingToOdd(x);
  if (to == Element::F16)
    return x.convert<arith::TruncFOp>(type);
  if (to == Element::BF16)
    return select(x.isNan(), 0x7fc0, dropBits(x.bits(), 16)).resize(16).as(type);
  return to == Element::F8E4M3FN ? toEightBits(x, 3, 7, 448) : toEightBits(x, 2, 15, 57344);
}

Number realToInteger(Number x, Element to) {
  Range range = rangeOf(to);
  unsigned width = 8 * bytesOf(to);
  // One more than the largest integer is a power of two, and so exact.
  Number tooLarge = x >= static_cast<double>(static_cast<uint64_t>(range.most) + 1);
  Number safe = select(tooLarge | x.isNan(), 0, atLeast(x, range.least));
  Number whole = safe.convert<arith::FPToSIOp>(x.getBuilder().getIntegerType(std::max(width, 32u)));
  return select(tooLarge, whole.constant(range.most), whole).resize(width);
}

Number integerToInteger(Number x, Element from, Element to) {
  Range has = rangeOf(from), wanted = rangeOf(to);
  x = x.resize(std::max(x.width(), 32u), has.least < 0);
  if (has.least < wanted.least)
    x = atLeast(x, wanted.least);
  if (has.most > wanted.most)
    x = atMost(x, wanted.most);
  return x.resize(8 * bytesOf(to));
}

Number integerToReal(Number x, Element from, Element to) {
  x = x.resize(std::max(x.width(), 32u), rangeOf(from).least < 0);
  // Of the narrow reals, only bf16 reaches the integers that f32 rounds.
  if (to == Element::BF16 && bytesOf(from) >= 4)
    return realToReal(toDoubleRoundingToOdd(x.resize(64)), to);
  Builder &builder = x.getBuilder();
  return realToReal(
      x.convert<arith::SIToFPOp>(to == Element::F64 ? builder.getF64Type() : builder.getF32Type()), to);
}

} // namespace

Type registerTypeOf(Element element, MLIRContext *context) {
  return isEightBitReal(element) || element == Element::UI8 ? IntegerType::get(context, 8)
                                                            : typeOf(element, context);
}

Value emitCast(ImplicitLocOpBuilder &builder, Value input, Element from, Element to) {
  // An f8E5M2 may be infinite, and a cast to it saturates.
  if (from == to && to != Element::F8E5M2)
    return input;
  Number x = widen({builder, input}, from);
  if (to == Element::I1)
    return !x.equals(0);
  if (isReal(from))
    return isReal(to) ? realToReal(x, to) : realToInteger(x, to);
  return isReal(to) ? integerToReal(x, from, to) : integerToInteger(x, from, to);
}

} // namespace nautilus

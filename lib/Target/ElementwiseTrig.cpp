// Sine and cosine, for arguments of any size.
//
// With |x| = m * 2^e for a whole m, only a short window of the bits of 2/pi bears on x * 2/pi modulo 4: those
// before it add multiples of 4, and those after it too little (Payne and Hanek). The window is picked by
// selects, so there is no table in memory, and multiplied by m in 32-bit limbs.
#include "ElementwiseFunctions.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace nautilus::elementwise {
namespace {

using Limbs = llvm::SmallVector<Number, 8>;

constexpr int kLeadingZeroWords = 2, kFractionWords = 40;

/// Word `position` of 2/pi, counted from `kLeadingZeroWords` before the point. Pi is Machin's.
uint32_t wordOfTwoOverPi(int position) {
  constexpr unsigned fraction = 32 * kFractionWords, width = 2 * fraction + 32;
  static const APInt bits = [] {
    auto arctanOfInverse = [](uint64_t n) {
      APInt sum(width, 0), power = APInt::getOneBitSet(width, fraction).udiv(n);
      for (uint64_t k = 1; !power.isZero(); k += 2, power = power.udiv(n * n))
        sum += k % 4 == 1 ? power.udiv(k) : -power.udiv(k);
      return sum;
    };
    APInt pi = arctanOfInverse(5) * 16 - arctanOfInverse(239) * 4;
    return APInt::getOneBitSet(width, 2 * fraction + 1).udiv(pi);
  }();
  return bits.extractBitsAsZExtValue(32, 32 * (kFractionWords + kLeadingZeroWords - 1 - position));
}

/// `count` words of 2/pi that start at bit `position`, which is at most `last`; the least significant first.
Limbs window(Number position, int last, int count) {
  Limbs words;
  for (int i = 0; i <= last / 32 + count; ++i)
    words.push_back(position.constant(wordOfTwoOverPi(i)));
  for (int step = llvm::bit_floor<unsigned>(last / 32); step; step /= 2) {
    Number stays = (position & 32 * step).equals(0);
    for (int i = 0; i < count + step && i + step < std::ssize(words); ++i)
      words[i] = select(stays, words[i], words[i + step]);
  }
  Limbs limbs;
  Number shift = position & 31;
  for (int i = count - 1; i >= 0; --i)
    limbs.push_back((words[i] << shift) | words[i + 1].shiftRightUnsigned(1).shiftRightUnsigned(shift ^ 31));
  return limbs;
}

/// As many of the product's low limbs as `a` has.
Limbs multiply(const Limbs &a, const Limbs &b) {
  auto wide = [](Number limb) { return limb.resize(64, false); };
  Limbs product(a.size(), a[0].constant(0));
  for (size_t j = 0; j < b.size(); ++j) {
    Number carry = wide(a[0].constant(0));
    for (size_t i = 0; i + j < a.size(); ++i) {
      Number sum = wide(a[i]) * wide(b[j]) + wide(product[i + j]) + carry;
      product[i + j] = sum.resize(32);
      carry = sum.shiftRightUnsigned(32);
    }
  }
  return product;
}

/// size = angle + quadrant * pi/2, where |angle| <= pi/4.
struct Reduced {
  Number angle, quadrant;
};

Reduced reduce(Number size) {
  int mantissa = size.mantissaBits(), bias = size.exponentBias();
  Number whole = (size.bits() & ((int64_t{1} << mantissa) - 1)) | (int64_t{1} << mantissa);
  Limbs factor = {whole.resize(32)};
  if (size.isDouble())
    factor.push_back((whole >> 32).resize(32));
  // The window's first bit weighs 2 in the product.
  int origin = 32 * kLeadingZeroWords - 2 - mantissa - bias;
  Number position = (size.bits() >> mantissa).resize(32) + origin;
  Limbs turns = multiply(window(position, 2 * bias + origin, size.isDouble() ? 6 : 3), factor);

  // Past half a quadrant, measure back from the next one: then the limbs add without cancelling.
  Number back = (turns.back() << 2) >> 31;
  Number quadrant = turns.back().shiftRightUnsigned(30) - back;
  Number angle = size.constant(0);
  for (auto [i, limb] : llvm::enumerate(turns)) {
    int below = static_cast<int>(turns.size() - 1 - i);
    Number digits = below ? limb ^ back : (limb ^ back) & ((1 << 30) - 1);
    angle = fma(digits.convert<arith::UIToFPOp>(size.element()),
                std::ldexp(std::numbers::pi, -31 - 32 * below), angle);
  }
  Number small = size < std::numbers::pi / 4;
  return {select(small, size, select(back < 0, -angle, angle)), select(small, 0, quadrant)};
}

/// sin(|x| + quarterTurns * pi/2).
Number shiftedSine(Number x, int quarterTurns) {
  auto [r, quadrant] = reduce(abs(x));
  quadrant = quadrant + quarterTurns;
  Number z = r * r;
  Number sine = fma(-(r * z), polynomial(z, inverseFactorials(3, 2, x.isDouble() ? 8 : 4, -1)), r);
  Number cosine = fma(-z, polynomial(z, inverseFactorials(2, 2, x.isDouble() ? 8 : 5, -1)), 1);
  Number result = select((quadrant & 1).equals(0), sine, cosine);
  return select(abs(x) < INFINITY, select((quadrant & 2).equals(0), result, -result), NAN);
}

} // namespace

Number sin(Number x) {
  Number result = shiftedSine(x, 0);
  return select(x.bits() < 0, -result, result);
}

Number cos(Number x) { return shiftedSine(x, 1); }

} // namespace nautilus::elementwise

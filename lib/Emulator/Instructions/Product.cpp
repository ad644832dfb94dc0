#include "Instructions/Product.h"

#include "Instructions/Lanewise.h"

#include <climits>
#include <cmath>

namespace nautilus::emulator {
namespace {

using Eight = float __attribute__((vector_size(32), aligned(4)));

/// Works on 8 x 8 blocks as one vector a row, which needs no shuffles in the inner loop.
NAUTILUS_MULTIVERSION void accumulateBlocks(const Product &product) {
  // These operands' products are exact in f32, so a host with fma gets the same bits as one without.
#pragma clang fp contract(fast)
  for (unsigned column = 0; column < product.columns; column += 8)
    for (unsigned half = 0; half < 2; ++half) {
      auto *even = reinterpret_cast<Eight *>(product.d[column / 2 + 2 * half]);
      auto *odd = reinterpret_cast<Eight *>(product.d[column / 2 + 2 * half + 1]);
      Eight sums[8];
      for (unsigned pair = 0; pair < 4; ++pair) {
        sums[2 * pair] = __builtin_shufflevector(even[pair], odd[pair], 0, 8, 1, 9, 2, 10, 3, 11);
        sums[2 * pair + 1] = __builtin_shufflevector(even[pair], odd[pair], 4, 12, 5, 13, 6, 14, 7, 15);
      }
      for (unsigned k = 0; k < product.depth; ++k) {
        const Eight b = *reinterpret_cast<const Eight *>(&product.b[k][column]);
        for (unsigned row = 0; row < 8; ++row)
          sums[row] += product.a[k][8 * half + row] * b;
      }
      for (unsigned pair = 0; pair < 4; ++pair) {
        even[pair] = __builtin_shufflevector(sums[2 * pair], sums[2 * pair + 1], 0, 2, 4, 6, 8, 10, 12, 14);
        odd[pair] = __builtin_shufflevector(sums[2 * pair], sums[2 * pair + 1], 1, 3, 5, 7, 9, 11, 13, 15);
      }
    }
}

/// A subnormal number has its format's least exponent.
int exponentOf(float value, int least) {
  return std::max(int(std::bit_cast<uint32_t>(value) >> 23 & 0xff) - 127, least);
}

float dotAsHardware(const Product &product, const Adder &adder, unsigned first, unsigned end, unsigned row,
                    unsigned column, float addend) {
  const bool narrow = bitsOf(product.aType) == 8;
  const int keptBits = narrow ? adder.narrowBits : adder.wideBits, aLeast = leastExponent(product.aType),
            bLeast = leastExponent(product.bType);
  double terms[Product::mostDepth], plainSum = addend;
  int largest = addend != 0 ? exponentOf(addend, -126) : INT_MIN;
  for (unsigned k = first; k < end; ++k) {
    const float a = product.a[k][row], b = product.b[k][column];
    plainSum += terms[k] = double(a) * b;
    if (terms[k] != 0)
      largest = std::max(largest, exponentOf(a, aLeast) + exponentOf(b, bLeast));
  }
  if (!std::isfinite(plainSum) || largest == INT_MIN)
    return float(plainSum);
  const double scale = std::ldexp(1.0, keptBits - largest);
  auto sum = int64_t(addend * scale);
  for (unsigned k = first; k < end; ++k)
    sum += int64_t(terms[k] * scale);
  const double exact = double(sum) / scale;
  if (std::abs(exact) >= 0x1p128)
    return std::copysign(INFINITY, float(sum));
  const auto bits = uint32_t(encodeFloat(Type::F32, exact, Rounding::Zero));
  return std::bit_cast<float>(narrow ? bits >> (23 - keptBits) << (23 - keptBits) : bits);
}

} // namespace

void accumulate(const Product &product) { accumulateBlocks(product); }

void accumulateAsHardware(const Product &product, const Adder &adder) {
  const unsigned depth = adder.depthBytes / bytesOf(product.aType);
  if (!depth)
    violate("hardware rounding is on, but there are no recordings of this device to round by");
  for (unsigned index = 0; index < product.columns / 2; ++index)
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      const unsigned row = lane / 4 + index % 4 / 2 * 8, column = index / 4 * 8 + lane % 4 * 2 + index % 2;
      float &sum = product.d[index][lane];
      for (unsigned first = 0; first < product.depth; first += depth)
        sum = dotAsHardware(product, adder, first, first + depth, row, column, sum);
    }
}

} // namespace nautilus::emulator

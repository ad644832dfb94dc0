// Logarithms and powers. With 1 + f in [sqrt(1/2), sqrt(2)) and s = f / (2 + f),
//
//     log(1 + f) = 2 (s + s^3 / 3 + s^5 / 5 + ...) = f - s (f - 2 s^2 / 3 - 2 s^4 / 5 - ...)
#include "ElementwiseFunctions.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace nautilus::elementwise {
namespace {

/// x = 2^exponent * (1 + f).
struct Split {
  Number exponent, f;
};

Split split(Number x) {
  int mantissa = x.mantissaBits();
  Number subnormal = x < std::ldexp(1, 1 - x.exponentBias());
  Number bits = select(subnormal, x * std::ldexp(1, mantissa), x).bits();
  Number exponent = (bits - x.constant(std::numbers::sqrt2 / 2).bits()) >> mantissa;
  Number real = exponent.resize(32).convert<arith::SIToFPOp>(x.element());
  return {select(subnormal, real - mantissa, real), (bits - (exponent << mantissa)).as(x.element()) - 1};
}

/// 2 / first + 2 z / (first + 2) + ...
Number oddSeries(Number z, int first, int count) {
  llvm::SmallVector<double> terms;
  for (int k = 0; k < count; ++k)
    terms.push_back(2.0 / (first + 2 * k));
  return polynomial(z, terms);
}

/// log(1 + f) - f.
Number shortfall(Number f) {
  Number s = f / (f + 2), z = s * s;
  return s * fma(z, oddSeries(z, 3, f.isDouble() ? 10 : 4), -f);
}

/// The logarithm of x where that is not finite, else `result`.
Number withLimits(Number x, Number result) {
  Number edge = select(x.equals(0), -INFINITY, select(x < 0, NAN, x));
  return select((x > 0) & (x < INFINITY), result, edge);
}

Number naturalLog(Split parts, Number correction) {
  Pair ln2 = logOfTwo(parts.f);
  return fma(parts.exponent, ln2.high, parts.f + fma(parts.exponent, ln2.low, correction));
}

Pair exactProduct(Number a, Number b) {
  Number product = a * b;
  return {product, fma(a, b, -product)};
}

/// `larger` is 0, or no smaller than `smaller`.
Pair exactSum(Number larger, Number smaller) {
  Number sum = larger + smaller;
  return {sum, larger - sum + smaller};
}

Pair operator*(Pair a, Pair b) {
  Pair product = exactProduct(a.high, b.high);
  return {product.high, fma(a.high, b.low, fma(a.low, b.high, product.low))};
}

Pair operator+(Pair larger, Pair smaller) {
  Pair sum = exactSum(larger.high, smaller.high);
  return exactSum(sum.high, sum.low + (larger.low + smaller.low));
}

/// A power multiplies the logarithm's error by up to 745, so the series' first two terms are kept as pairs.
Pair preciseLog(Number x) {
  auto [exponent, f] = split(x);
  Number zero = x.constant(0);
  Pair divisor = exactSum(x.constant(2), f);
  Number quotient = f / divisor.high;
  Pair s = {quotient, fma(-quotient, divisor.low, fma(-quotient, divisor.high, f)) / divisor.high};
  Pair z = s * s;
  Pair twoThirds = {x.constant(2.0 / 3), x.constant(std::fma(-3, 2.0 / 3, 2) / 3)};
  Pair rest = s * z * (twoThirds + Pair{z.high * oddSeries(z.high, 5, 11), zero});
  return Pair{exponent, zero} * logOfTwo(x) + (Pair{s.high * 2, s.low * 2} + rest);
}

/// x^y for x >= 0.
Number positivePower(Number x, Number y) {
  if (!x.isDouble()) {
    Type wide = x.getBuilder().getF64Type();
    return exp(y.convert<arith::ExtFOp>(wide) * log(x.convert<arith::ExtFOp>(wide)))
        .convert<arith::TruncFOp>(x.element());
  }
  Pair logarithm = preciseLog(x);
  Pair product = exactProduct(y, withLimits(x, logarithm.high));
  return expWithTail(product.high, fma(y, logarithm.low, product.low));
}

} // namespace

Number log(Number x) {
  Split parts = split(x);
  return withLimits(x, naturalLog(parts, shortfall(parts.f)));
}

Number log2(Number x) {
  auto [exponent, f] = split(x);
  return withLimits(x, exponent + fma(f, std::numbers::log2e, shortfall(f) * std::numbers::log2e));
}

Number log1p(Number x) {
  Number sum = x + 1;
  Split parts = split(sum);
  Number lost = (x - (sum - 1)) / sum;
  return copySign(withLimits(sum, naturalLog(parts, shortfall(parts.f) + lost)), x);
}

Number pow(Number x, Number y) {
  Number size = abs(x);
  Number magnitude = select(size.equals(1) & !y.isNan(), 1, positivePower(size, y));
  Number whole = floor(y).equals(y);
  Number odd = whole & !floor(y * 0.5).equals(y * 0.5);
  Number result = select(odd, copySign(magnitude, x), magnitude);
  result = select((x < 0) & (size < INFINITY) & !whole, NAN, result);
  return select(y.equals(0) | x.equals(1), 1, result);
}

} // namespace nautilus::elementwise

// The exponential, and the functions that are built on it.
#include "ElementwiseFunctions.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace nautilus::elementwise {
namespace {

/// The nearest integer to a small real, as a real and as an integer.
struct Whole {
  Number real, integer;
};

/// Adding 1.5 * 2^mantissa leaves the integer in the low bits. Unlike a conversion, that is defined for NaN.
Whole nearestWhole(Number x, double factor) {
  Number shifter = x.constant(std::ldexp(1.5, x.mantissaBits()));
  Number shifted = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {shifted - shifter, shifted.bits() - shifter.bits()};
}

Number powerOfTwo(Number exponent, Number like) {
  return ((exponent + like.exponentBias()) << like.mantissaBits()).as(like.element());
}

/// x * 2^n in two steps, so that it overflows and underflows as one rounding would.
Number scale(Number x, Number n) {
  Number half = n >> 1;
  return x * powerOfTwo(half, x) * powerOfTwo(n - half, x);
}

/// Past this, 2^x is 0 or infinite.
double exponentLimit(Number x) { return x.exponentBias() + x.mantissaBits() + 4; }

Number clamp(Number x, double limit) { return atMost(atLeast(x, -limit), limit); }

/// (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2.
Number curvature(Number r) { return polynomial(r, inverseFactorials(2, 1, r.isDouble() ? 12 : 6)); }

/// e^(x - n ln 2) - 1.
Number reducedExpm1(Number x, Number n) {
  Pair ln2 = logOfTwo(x);
  Number r = fma(n, -ln2.low, fma(n, -ln2.high, x));
  return fma(r * r, curvature(r), r);
}

} // namespace

llvm::SmallVector<double> inverseFactorials(int first, int step, int count, double sign) {
  llvm::SmallVector<double> terms;
  double factorial = 1, numerator = 1;
  for (int n = 1; std::ssize(terms) < count; factorial *= ++n) {
    if (n >= first && (n - first) % step == 0) {
      terms.push_back(numerator / factorial);
      numerator *= sign;
    }
  }
  return terms;
}

Pair logOfTwo(Number like) {
  constexpr double ln2 = std::numbers::ln2;
  return {like.constant(ln2),
          like.constant(like.isDouble() ? 2.3190468138462996e-17 : ln2 - static_cast<float>(ln2))};
}

Number exp(Number x) {
  x = clamp(x, exponentLimit(x) * std::numbers::ln2);
  Whole n = nearestWhole(x, std::numbers::log2e);
  return scale(reducedExpm1(x, n.real) + 1, n.integer);
}

Number expWithTail(Number x, Number tail) {
  double limit = exponentLimit(x) * std::numbers::ln2;
  tail = select(abs(x) < limit, tail, 0);
  x = clamp(x, limit);
  Whole n = nearestWhole(x, std::numbers::log2e);
  Pair ln2 = logOfTwo(x);
  Number head = fma(n.real, -ln2.high, x); // exact
  tail = fma(n.real, -ln2.low, tail);
  Number r = head + tail;
  return scale(head + fma(r * r, curvature(r), tail) + 1, n.integer);
}

Number exp2(Number x) {
  x = clamp(x, exponentLimit(x));
  Whole n = nearestWhole(x, 1);
  llvm::SmallVector<double> terms = {1};
  for (int k = 1; k <= (x.isDouble() ? 13 : 7); ++k)
    terms.push_back(terms.back() * std::numbers::ln2 / k);
  return scale(polynomial(x - n.real, terms), n.integer);
}

Number expm1(Number x) {
  Number bounded = atMost(atLeast(x, -40), (x.exponentBias() + 1.25) * std::numbers::ln2);
  Whole n = nearestWhole(bounded, std::numbers::log2e);
  Number small = reducedExpm1(bounded, n.real);
  // 2^n itself may overflow where the result does not.
  Number half = powerOfTwo(n.integer - 1, x);
  Number large = fma(half, small, half - 0.5) * 2;
  return copySign(select(n.real.equals(0), small, large), x);
}

Number tanh(Number x) {
  Number twice = atMost(abs(x), 20) * 2;
  Whole n = nearestWhole(twice, std::numbers::log2e);
  Number power = powerOfTwo(n.integer, x);
  Number grown = fma(power, reducedExpm1(twice, n.real), power - 1);
  return copySign(grown / (grown + 2), x);
}

/// Below 1, x + x P(x^2); from there on, 1 - 2^Q(|x| - 1). scripts/fit_polynomials.py gives P and Q.
Number erf(Number x) {
  static constexpr double nearSingle[] = {0.1283791659,   -0.3761262713,    0.1128360014,   -0.02685444318,
                                          0.005189532608, -0.0008020816936, 7.889038199e-05};
  static constexpr double nearDouble[] = {
      0.12837916709551259,    -0.37612638903183748,    0.11283791670954885,    -0.026866170645077861,
      0.0052239776248283101,  -0.00085483269814194294, 0.00012055331132756184, -1.4925595767830682e-05,
      1.6461008413908572e-06, -1.6350395598161526e-07, 1.4660324826761451e-08, -1.1374941718020694e-09,
      5.960663202638287e-11};
  static constexpr double farSingle[] = {-2.668416716,  -3.807223374,    -1.216375876,   -0.05981227869,
                                         0.01415399632, -0.002540011524, 0.0002405004885};
  static constexpr double farDouble[] = {
      -2.6684166967815997,     -3.8072253458535728,     -1.2163466576879551,     -0.059959989999061984,
      0.014475749655843416,    -0.0028535071668436369,  0.00034237063119069107,  3.7950594438976755e-05,
      -3.9265619429888409e-05, 1.3989597650819047e-05,  -3.1138642268673422e-06, 3.2441935347112552e-07,
      6.7684406613551256e-08,  -4.1810062479562561e-08, 1.052452749592129e-08,   -1.5792959936298448e-09,
      1.3695804700818979e-10,  -5.3051677601927752e-12};
  using Table = ArrayRef<double>;
  Number size = atMost(abs(x), x.isDouble() ? 6 : 4);
  Number near = fma(size, polynomial(size * size, x.isDouble() ? Table(nearDouble) : nearSingle), size);
  Number far = x.constant(1) - exp2(polynomial(size - 1, x.isDouble() ? Table(farDouble) : farSingle));
  return copySign(select(size < 1, near, far), x);
}

} // namespace nautilus::elementwise

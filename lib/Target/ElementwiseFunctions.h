// Transcendental functions of f32 or f64, without branches. Elementwise.h states their errors.
#pragma once

#include "nautilus/Target/Number.h"

namespace nautilus::elementwise {

Number exp(Number x);
Number exp2(Number x);
Number expm1(Number x);
Number tanh(Number x);
Number erf(Number x);
/// e^(x + tail), where `tail` is what rounding x lost.
Number expWithTail(Number x, Number tail);

Number log(Number x);
Number log2(Number x);
Number log1p(Number x);
Number pow(Number x, Number y);

Number sin(Number x);
Number cos(Number x);

/// A number of twice the precision, as an unevaluated sum.
struct Pair {
  Number high, low;
};

/// ln 2 in the type of `like`.
Pair logOfTwo(Number like);

/// 1 / first!, sign / (first + step)!, 1 / (first + 2 step)!, ...
llvm::SmallVector<double> inverseFactorials(int first, int step, int count, double sign = 1);

} // namespace nautilus::elementwise

// How large a real expression can be.
#pragma once

#include "nautilus/Analysis/FusedKernel.h"

#include <cmath>

namespace nautilus::fusion {

/// Holds every value other than NaN, given finite inputs.
struct Magnitude {
  double low = -INFINITY, high = INFINITY;

  bool isWithin(double limit) const { return low >= -limit && high <= limit; }
};

/// It knows that a term is at most its own maximum, where that is a state of the kernel.
Magnitude magnitudeOf(Expr expr, const Kernel &kernel);

inline bool isExponential(Expr expr) { return expr.is(Kind::Exp) || expr.is(Kind::Exp2); }

/// `expr` as `coefficient * rest`, for a constant coefficient.
struct Multiple {
  double coefficient;
  Expr rest;
};
Multiple multipleOf(Expr expr);

/// The maximum of `term` over a loop, from a state that the loop has already; otherwise null.
Expr maximumOf(Expr term, const Loop &loop);

/// A maximum as a point of reference: 0 in place of -inf.
Expr guarded(Expr maximum);

} // namespace nautilus::fusion

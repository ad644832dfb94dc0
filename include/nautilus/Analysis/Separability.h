// Derives how a reduction can run in the same loop as the reductions that it reads.
//
// The term is parted into what varies along the loop and what reads the loop's states. It is then rewritten
// around points of reference that are known at every trip, and the sum is corrected once, after the loop:
//
//   as written                     in the loop                           after it
//   a(r) * b                       sum b                                 times a(r)
//   exp(u + f(r)) * b              sum exp(u - m) * b, m = max u         times exp(m + f(r))
//   (v + f(r))^n * b               sum (v - c)^k * b for each k <= n     binomials in c + f(r)
//   where(u == max u, b, nothing)  as written
//
// Here c is the running mean of v, or m if v is u. Whenever a reference moves, the same correction from its
// old value to its new one is the repair. So no step forms exp(u) or v^n, whatever f is.
#pragma once

#include "nautilus/Analysis/Factors.h"

namespace nautilus::fusion {

struct RollingUpdate {
  /// The loop with the states that are needed added.
  Loop loop;
  /// The reduction's value, from the final states.
  Expr value;
  /// If `value` is null, what stands in the way.
  std::string obstacle;
};

/// `state` reads states of `loop`, which is one of the kernel's. The result is that of `state` times `outer`.
RollingUpdate deriveRollingUpdate(const State &state, llvm::ArrayRef<Factor> outer, const Loop &loop,
                                  const Kernel &kernel, Names &names, ProgramOp program);

/// Whether a term is `where(u is the extreme of u, ...)`, for an extreme that the loop keeps.
bool selectsExtreme(const State &state, const Loop &loop);

/// Runs the loop in uneven trips over random values, in f64, and compares with `state` in a pass of its own.
bool agreesNumerically(const RollingUpdate &update, const State &state, llvm::ArrayRef<Factor> outer);

/// An expression for a message, with what is long left out.
std::string briefly(Expr expr);

} // namespace nautilus::fusion

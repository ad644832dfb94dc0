// Solvers for the problem in Analysis/LoopProblem.h, and the decisions that rest on them.
#pragma once

#include "nautilus/Analysis/LoopProblem.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Dialect/Tile/Ops.h"

namespace nautilus {

namespace modulo {

/// List scheduling over the likely stages. It is never worse than the plain order, which must be legal.
Solution solveByHeuristic(const Problem &problem);

struct ExactAnswer {
  Solution best;
  /// Why `best` is not proven to have the least interval; empty if it is.
  std::string doubt;
};

/// Asks Z3 for ever shorter intervals than that of `known`, until there is none or the time is up.
ExactAnswer solveExactly(const Problem &problem, Solution known, double seconds);

} // namespace modulo

/// Stores an order for each loop of products that has none, in kernels whose roles allow overlap.
mlir::LogicalResult chooseOrders(ProgramOp program);

/// Takes roles with a producer and the deepest rings that fit, and schedules a copy of the kernel under them.
/// Returns them with as many slots as the loops need, or without the producer if it gains nothing.
RolesAttr fitRings(tile::KernelOp kernel, RolesAttr roles);

} // namespace nautilus

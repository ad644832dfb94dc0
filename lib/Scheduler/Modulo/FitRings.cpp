// Rings and roles must be known before operands are placed, and the loop's graph exists only afterwards. So
// they are tried on a copy of the kernel.
#include "nautilus/Analysis/LoopGraph.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Scheduler/Modulo.h"
#include "nautilus/Transforms/Gpu.h"

#include <thread>

using namespace mlir;

namespace nautilus {

/// With every processor copying at once, a ring should outlast a copy that is this many times as late.
static constexpr int kLatenessToHide = 4;

/// Empty unless every loop of products has a graph.
static std::vector<modulo::Problem> problemsUnder(RolesAttr roles, tile::KernelOp kernel,
                                                  const GpuFacts &gpu) {
  OwningOpRef<ProgramOp> trial = kernel->getParentOfType<ProgramOp>().cloneWithoutRegions();
  tile::KernelOp copy = kernel.clone();
  trial->getRegion().emplaceBlock().push_back(copy);
  decide(*trial, roles);
  ScopedDiagnosticHandler silence(kernel.getContext(), [self = std::this_thread::get_id()](Diagnostic &) {
    return success(std::this_thread::get_id() == self);
  });
  for (auto pass : {placeOperands, specialiseWarps, assignLayouts, sinkPositions, deferSums})
    if (failed(pass(*trial)))
      return {};
  std::vector<modulo::Problem> problems;
  for (LoopGraph &graph : loopGraphsOf(copy, roles, gpu)) {
    if (!graph.obstacle.empty())
      return {};
    problems.push_back(std::move(graph.problem));
  }
  return problems;
}

/// The fewest slots with which the order is as fast as with `most`.
static int64_t slotsNeeded(modulo::Problem problem, const modulo::Order &order, int64_t most) {
  std::optional<modulo::Solution> deepest = timeOrder(problem, order);
  for (int64_t slots = 2; deepest && slots < most; ++slots) {
    for (modulo::Edge &edge : problem.edges)
      edge.distance = edge.kind == modulo::Edge::Kind::Ring ? slots : edge.distance;
    if (timeOrder(problem, order, deepest->interval))
      return slots;
  }
  return most;
}

RolesAttr fitRings(tile::KernelOp kernel, RolesAttr roles) {
  if (!roles.getProducer() || !roles.getOverlap())
    return roles;
  const GpuFacts &gpu = *deviceOf(kernel->getParentOfType<ProgramOp>()).gpu;
  auto alone = RolesAttr::get(roles.getContext(), roles.getKernel(), roles.getWarps(), false, 1, false, false,
                              false, /*cluster=*/1, /*orders=*/{});
  int64_t withProducer = 0, without = 0, slots = 1;
  for (modulo::Problem &problem : problemsUnder(roles, kernel, gpu)) {
    modulo::Solution solution = solveByHeuristic(problem);
    if (!solution.interval)
      return roles;
    withProducer += solution.interval;
    for (modulo::Edge &edge : problem.edges)
      if (edge.kind == modulo::Edge::Kind::Copy && edge.to < problem.warpNodes)
        edge.latency += (kLatenessToHide - 1) * int64_t{gpu.memoryLatency};
    slots = std::max(slots, slotsNeeded(problem, orderOf(problem, solution), roles.getSlots()));
  }
  if (!withProducer)
    return roles;
  for (const modulo::Problem &problem : problemsUnder(alone, kernel, gpu))
    without += timeOrder(problem, plainOrder(problem)).value_or(modulo::Solution()).interval;
  if (without)
    explain(kernel) << "producer: a trip is predicted to take " << withProducer << " cycles with one, and "
                    << without << " if the computing threads fetch for themselves";
  if (without && without < withProducer)
    return alone;
  return RolesAttr::get(roles.getContext(), roles.getKernel(), roles.getWarps(), true, slots,
                        roles.getOverlap(), roles.getStagger(), roles.getPersistent(), roles.getCluster(),
                        /*orders=*/{});
}

} // namespace nautilus

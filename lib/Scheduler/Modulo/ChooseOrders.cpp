#include "nautilus/Analysis/LoopGraph.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Scheduler/Modulo.h"
#include "nautilus/Transforms/Prepare.h"

using namespace mlir;

namespace nautilus {

static FailureOr<modulo::Order> chooseOrder(const LoopGraph &graph, tile::KernelOp kernel, double seconds) {
  const modulo::Problem &problem = graph.problem;
  modulo::Solution solution = modulo::solveByHeuristic(problem);
  if (seconds > 0 && solution.interval) {
    auto [best, doubt] = modulo::solveExactly(problem, solution, seconds);
    explain(kernel) << "solver: in the loop over " << graph.name << ", "
                    << (best.interval < solution.interval ? "Z3 found " + std::to_string(best.interval) +
                                                                " cycles a trip for the heuristic's "
                                                          : "the heuristic's interval is ")
                    << solution.interval
                    << (doubt.empty() ? "; none is shorter" : "; a shorter one may exist");
    if (!doubt.empty())
      emitWarning(kernel.getLoc()) << "the order of the loop over " << graph.name
                                   << " is not proven the best: " << doubt;
    solution = best;
  }
  if (std::string fault = verify(problem, solution); !fault.empty())
    return emitError(kernel.getLoc()) << "the order found for the loop over " << graph.name
                                      << " is illegal, which is a fault of the compiler: " << fault;
  return orderOf(problem, solution);
}

LogicalResult chooseOrders(ProgramOp program) {
  auto limit = program->getAttrOfType<FloatAttr>(kSolverSecondsName);
  for (auto kernel : program.getOps<tile::KernelOp>()) {
    RolesAttr roles = rolesOf(program, kernel.getSymName());
    if (!roles || !roles.getOverlap() || !deviceOf(program).gpu)
      continue;
    NamedAttrList orders(roles.getOrders());
    for (const LoopGraph &graph : loopGraphsOf(kernel, roles, *deviceOf(program).gpu)) {
      if (!graph.obstacle.empty() || orders.get(graph.name))
        continue;
      FailureOr<modulo::Order> order = chooseOrder(graph, kernel, limit ? limit.getValueAsDouble() : 0);
      if (failed(order))
        return failure();
      orders.set(graph.name, graph.spell(*order));
    }
    if (!orders.empty())
      decide(program,
             RolesAttr::get(roles.getContext(), roles.getKernel(), roles.getWarps(), roles.getProducer(),
                            roles.getSlots(), roles.getOverlap(), roles.getStagger(), roles.getPersistent(),
                            roles.getCluster(), orders.getDictionary(roles.getContext())));
  }
  return success();
}

} // namespace nautilus

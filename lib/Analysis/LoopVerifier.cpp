// Holds a solution to the rules in LoopProblem.h, from its starts alone.
#include "nautilus/Analysis/LoopProblem.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using llvm::formatv;

namespace nautilus::modulo {

/// How many of the spans [begin, end), one for each trip, hold this cycle.
static int64_t spansAt(int64_t cycle, int64_t begin, int64_t end, int64_t interval) {
  return llvm::divideFloorSigned(cycle - begin, interval) - llvm::divideFloorSigned(cycle - end, interval);
}

static std::string verifyWarps(const Problem &problem, const Solution &solution) {
  const auto &[interval, starts] = solution;
  for (size_t a = 0; a < problem.warpNodes; ++a) {
    const Node &node = problem.nodes[a];
    if (starts[a] < 0 || starts[a] / interval >= kMostStages)
      return formatv("'{0}' is not in a stage from 0 to {1}", node.name, kMostStages - 1);
    if (starts[a] % interval + node.cycles > interval)
      return formatv("'{0}' straddles the loop's top", node.name);
    for (size_t b = 0; b < problem.warpNodes; ++b)
      if (a != b && spansAt(starts[b], starts[a], starts[a] + node.cycles, interval))
        return formatv("the warps run '{0}' and '{1}' at once", node.name, problem.nodes[b].name);
  }
  return "";
}

static std::string verifyProducts(const Problem &problem, const Solution &solution) {
  const auto &[interval, starts] = solution;
  auto nameOf = [&](size_t node) { return problem.nodes[node].name; };
  for (const Product &a : problem.products)
    for (const Product &b : problem.products) {
      // The first b to be issued after a.
      int64_t trips = llvm::divideFloorSigned(starts[a.issue] - starts[b.issue], interval) + 1;
      if (starts[b.run] + trips * interval < starts[a.run] + problem.nodes[a.run].cycles)
        return formatv("'{0}' starts before '{1}' has left the matrix units", nameOf(b.issue),
                       nameOf(a.issue));
    }

  bool allRunOn = problem.mayRunOn;
  for (size_t node = 0; node < problem.warpNodes; ++node)
    allRunOn &= starts[node] / interval == (problem.nodes[node].kind == Node::Kind::Wait);
  for (const Product &product : problem.products) {
    if (!allRunOn && starts[product.issue] / interval != starts[product.wait] / interval)
      return formatv("'{0}' is left running into the next trip, {1}", nameOf(product.issue),
                     problem.mayRunOn ? "which needs every wait in stage 1 and all else in stage 0"
                                      : "which only a loop that just accumulates products can do");
    for (size_t node = 0; node < problem.warpNodes; ++node)
      if (problem.nodes[node].writesOperand && node != product.issue &&
          spansAt(starts[node], starts[product.issue], starts[product.wait], interval))
        return formatv("'{0}' writes a product's registers while '{1}' runs", nameOf(node),
                       nameOf(product.issue));
  }
  return "";
}

int64_t peakRegisters(const Problem &problem, const Solution &solution) {
  const auto &[interval, starts] = solution;
  int64_t peak = 0;
  for (size_t node = 0; node < problem.warpNodes; ++node) {
    int64_t live = problem.fixedRegisters + problem.nodes[node].scratchRegisters;
    for (const Lifetime &lifetime : problem.lifetimes) {
      int64_t end = starts[lifetime.node];
      for (Lifetime::Use use : lifetime.uses)
        end = std::max(end, starts[use.node] + use.distance * interval);
      live += lifetime.registers * spansAt(starts[node], starts[lifetime.node], end, interval);
    }
    peak = std::max(peak, live);
  }
  return peak;
}

std::string verify(const Problem &problem, const Solution &solution) {
  const auto &[interval, starts] = solution;
  if (interval < 1 || starts.size() != problem.nodes.size())
    return "a solution needs an interval, and a start for each node";
  for (const Edge &edge : problem.edges)
    if (starts[edge.to] + edge.distance * interval < starts[edge.from] + edge.latency)
      return formatv("'{0}' starts too soon after '{1}'", problem.nodes[edge.to].name,
                     problem.nodes[edge.from].name);
  for (auto check : {verifyWarps, verifyProducts})
    if (std::string fault = check(problem, solution); !fault.empty())
      return fault;
  if (int64_t peak = peakRegisters(problem, solution); peak > problem.registerLimit)
    return formatv("it needs {0} registers, and a thread has {1}", peak, problem.registerLimit);
  return "";
}

} // namespace nautilus::modulo

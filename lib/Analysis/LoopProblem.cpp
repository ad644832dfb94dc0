// Once the order is fixed, all that is left are bounds on differences of starts: a longest-path problem.
#include "nautilus/Analysis/LoopProblem.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace nautilus::modulo {

Load Problem::load() const {
  Load total = {};
  for (const Node &node : nodes)
    for (auto [sum, cycles] : llvm::zip(total, node.load))
      sum += cycles;
  return total;
}

Order plainOrder(const Problem &problem) {
  Order order;
  for (size_t node = 0; node < problem.warpNodes; ++node)
    order.push_back({node, 0});
  return order;
}

Order orderOf(const Problem &problem, const Solution &solution) {
  Order order = plainOrder(problem);
  for (Place &place : order)
    place.stage = solution.starts[place.node] / solution.interval;
  llvm::sort(order, [&](Place a, Place b) {
    return solution.starts[a.node] % solution.interval < solution.starts[b.node] % solution.interval;
  });
  return order;
}

int64_t stagesOf(const Order &order) {
  int64_t last = 0;
  for (Place place : order)
    last = std::max(last, place.stage);
  return last + 1;
}

static std::vector<int64_t> stageOfEachNode(const Problem &problem, const Order &order) {
  std::vector<int64_t> stages(problem.nodes.size());
  for (Place place : order)
    stages[place.node] = place.stage;
  for (const Product &product : problem.products)
    stages[product.run] = stages[product.issue];
  return stages;
}

bool runsOn(const Problem &problem, const Order &order) {
  std::vector<int64_t> stages = stageOfEachNode(problem, order);
  return llvm::any_of(problem.products, [&](const Product &p) { return stages[p.wait] != stages[p.issue]; });
}

/// The problem's edges, and those that line up the warps' nodes and the products.
static std::vector<Edge> edgesOf(const Problem &problem, const Order &order) {
  std::vector<Edge> edges = problem.edges;
  auto lineUp = [&](const Order &line) {
    for (auto [position, place] : llvm::enumerate(line)) {
      Place next = line[(position + 1) % line.size()];
      edges.push_back({Edge::Kind::Reuse, place.node, next.node, problem.nodes[place.node].cycles,
                       place.stage - next.stage + (position + 1 == line.size())});
    }
  };
  Order runs;
  for (Place place : order)
    for (const Product &product : problem.products)
      if (product.issue == place.node)
        runs.push_back({product.run, place.stage});
  lineUp(order);
  lineUp(runs);
  return edges;
}

std::optional<Solution> timeOrder(const Problem &problem, const Order &order, int64_t interval) {
  constexpr int64_t kUnreached = INT64_MIN / 2;
  std::vector<Edge> edges = edgesOf(problem, order);
  std::vector<int64_t> starts(problem.nodes.size(), kUnreached);
  int64_t top = starts[order.front().node] = order.front().stage * interval;
  for (size_t round = 0; round <= starts.size() && starts[order.front().node] == top; ++round) {
    bool moved = false;
    for (const Edge &edge : edges) {
      int64_t earliest = starts[edge.from] + edge.latency - edge.distance * interval;
      if (starts[edge.from] != kUnreached && earliest > starts[edge.to]) {
        starts[edge.to] = earliest;
        moved = true;
      }
    }
    if (!moved)
      return Solution{interval, std::move(starts)};
  }
  return std::nullopt;
}

std::optional<Solution> timeOrder(const Problem &problem, const Order &order) {
  int64_t tooShort = 0, longest = 0;
  for (const Edge &edge : edgesOf(problem, order))
    longest += edge.latency;
  std::optional<Solution> best = timeOrder(problem, order, longest);
  while (best && tooShort + 1 < best->interval) {
    int64_t middle = (tooShort + best->interval) / 2;
    if (std::optional<Solution> shorter = timeOrder(problem, order, middle))
      best = std::move(shorter);
    else
      tooShort = middle;
  }
  return best;
}

std::string faultOf(const Problem &problem, const Order &order) {
  if (std::optional<Solution> solution = timeOrder(problem, order))
    return verify(problem, *solution);
  std::vector<int64_t> stages = stageOfEachNode(problem, order);
  auto positionOf = [&](size_t node) { return llvm::find(order, Place{node, stages[node]}); };
  for (const Edge &edge : problem.edges)
    if (std::max(edge.from, edge.to) < problem.warpNodes &&
        std::pair(stages[edge.to] + edge.distance, positionOf(edge.to)) <=
            std::pair(stages[edge.from], positionOf(edge.from)))
      return llvm::formatv(edge.kind == Edge::Kind::Value ? "'{0}' comes before '{1}', whose result it needs"
                                                          : "'{0}' overwrites what '{1}' still needs",
                           problem.nodes[edge.to].name, problem.nodes[edge.from].name);
  return "the warps would wait for a copy that waits for them, as the rings have too few slots";
}

} // namespace nautilus::modulo

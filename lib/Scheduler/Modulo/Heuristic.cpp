// Tries each way to put off one or two recurrences by a trip. For each, a list scheduler orders the nodes by
// a fixed preference, from which it may depart twice.
#include "nautilus/Scheduler/Modulo.h"

namespace nautilus::modulo {

static constexpr int kMostDepartures = 2, kMostStepsForStages = 4000;
/// An order must gain one cycle in so many to displace a likelier one, since the cycles are only predicted. A
/// third stage triples the code, and must gain more.
static constexpr int64_t kLeastGain = 100, kLeastGainOfThirdStage = 20;

using NodeSet = uint64_t;
static NodeSet setOf(size_t node) { return NodeSet{1} << node; }

namespace {

class Search {
public:
  explicit Search(const Problem &problem) : problem(problem), count(problem.warpNodes), uncopied(problem) {
    llvm::erase_if(uncopied.edges, [](const Edge &edge) { return edge.kind == Edge::Kind::Ring; });
    consider(plainOrder(problem));
  }

  Solution run() {
    if (problem.mayRunOn) {
      stages.assign(count, 0);
      for (const Product &product : problem.products)
        stages[product.wait] = 1;
      orderNodes();
    }
    // Of equally good orders the first stays, so those that put off the fewest nodes come first.
    findRecurrences();
    tryDelays({});
    for (size_t late : llvm::reverse(recurrences))
      tryDelays({late});
    for (auto [position, early] : llvm::enumerate(recurrences))
      for (size_t late : llvm::drop_begin(recurrences, position + 1))
        tryDelays({early, late});
    return best;
  }

private:
  /// Nodes that depend on each other, across trips, share a stage; so do a product and its wait.
  void findRecurrences() {
    for (size_t node = 0; node < count; ++node)
      reaches.push_back(setOf(node));
    for (const Edge &edge : problem.edges)
      if (edge.kind == Edge::Kind::Value && std::max(edge.from, edge.to) < count)
        reaches[edge.from] |= setOf(edge.to);
    for (const Product &product : problem.products)
      reaches[product.wait] |= setOf(product.issue);
    for (size_t through = 0; through < count; ++through)
      for (NodeSet &reached : reaches)
        reached |= reached & setOf(through) ? reaches[through] : 0;
    for (size_t node = 0; node < count; ++node)
      if (llvm::none_of(recurrences, [&](size_t other) { return reaches[other] == reaches[node]; }))
        recurrences.push_back(node);
    llvm::stable_sort(recurrences, [&](size_t a, size_t b) {
      return llvm::popcount(reaches[a]) > llvm::popcount(reaches[b]);
    });
  }

  void tryDelays(std::initializer_list<size_t> delayed) {
    stages.assign(count, 0);
    for (size_t first : delayed) {
      int64_t stage = stages[first] + 1;
      for (size_t node = 0; node < count; ++node)
        if (reaches[first] & setOf(node))
          stages[node] = std::max(stages[node], stage);
    }
    if (llvm::is_contained(stages, 0))
      orderNodes();
  }

  void orderNodes() {
    needs.assign(count, 0);
    for (const Edge &edge : problem.edges) {
      if (std::max(edge.from, edge.to) >= count)
        continue;
      int64_t trips = stages[edge.to] + edge.distance - stages[edge.from];
      if (trips < 0)
        return;
      needs[edge.to] |= trips == 0 ? setOf(edge.from) : 0;
    }
    // What must not run under a product goes first. Then the matrix units are fed, and waits come last.
    auto rank = [&](size_t node) {
      const Node &it = problem.nodes[node];
      int urgency = it.writesOperand               ? 0
                    : it.kind == Node::Kind::Issue ? 1
                    : it.kind == Node::Kind::Work  ? 2
                                                   : 3;
      return std::tuple(urgency, stages[node], node);
    };
    preferred = llvm::to_vector(llvm::seq(count));
    llvm::sort(preferred, [&](size_t a, size_t b) { return rank(a) < rank(b); });
    steps = 0;
    extend(0, kMostDepartures);
  }

  /// The wait for the oldest product that this trip has issued and will wait for.
  std::optional<size_t> nextWait(NodeSet placed) const {
    for (Place place : order)
      for (const Product &product : problem.products)
        if (product.issue == place.node && stages[product.wait] == place.stage &&
            !(placed & setOf(product.wait)))
          return product.wait;
    return std::nullopt;
  }

  void extend(NodeSet placed, int departures) {
    if (order.size() == count)
      return consider(order);
    std::optional<size_t> wait = nextWait(placed);
    bool departs = false;
    for (size_t node : preferred) {
      const Node &it = problem.nodes[node];
      if (placed & setOf(node) || needs[node] & ~placed ||
          (wait && (it.writesOperand || (it.kind == Node::Kind::Wait && node != *wait))))
        continue;
      if (departures < int(departs) || ++steps > kMostStepsForStages)
        return;
      order.push_back({node, stages[node]});
      extend(placed | setOf(node), departures - int(departs));
      order.pop_back();
      departs = true;
    }
  }

  /// Where copies set the pace, many orders tie. The best of those is the one that would be fastest without.
  void consider(const Order &candidate) {
    if (best.interval) {
      bool addsThirdStage = stagesOf(candidate) > std::max<int64_t>(bestStages, 2);
      auto beats = [&](const Problem &version, int64_t interval) {
        int64_t gain = interval / (addsThirdStage ? kLeastGainOfThirdStage : kLeastGain) + 1;
        return timeOrder(version, candidate, interval - gain).has_value();
      };
      if (!timeOrder(problem, candidate, best.interval) ||
          (!beats(problem, best.interval) && !beats(uncopied, bestUncopied)))
        return;
    }
    std::optional<Solution> timed = timeOrder(problem, candidate), alone = timeOrder(uncopied, candidate);
    if (!timed || !alone || !verify(problem, *timed).empty())
      return;
    best = std::move(*timed);
    bestUncopied = alone->interval;
    bestStages = stagesOf(candidate);
  }

  const Problem &problem;
  size_t count;
  /// With no edge into them, the copies hold nothing back.
  Problem uncopied;
  std::vector<NodeSet> reaches, needs;
  /// One node of each, before those that depend on it.
  llvm::SmallVector<size_t> recurrences;
  llvm::SmallVector<size_t> preferred;
  std::vector<int64_t> stages;
  Order order;
  int steps = 0;
  Solution best;
  int64_t bestUncopied = 0, bestStages = 0;
};

} // namespace

Solution solveByHeuristic(const Problem &problem) { return Search(problem).run(); }

} // namespace nautilus::modulo

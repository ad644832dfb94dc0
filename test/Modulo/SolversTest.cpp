// The verifier and the solvers, on problems that come from no IR.
#include "nautilus/Scheduler/Modulo.h"

#include <gtest/gtest.h>
#include <random>

namespace nautilus::modulo {
namespace {

using Kind = Node::Kind;

void connect(Problem &problem, size_t from, size_t to, int64_t distance = 0,
             Edge::Kind kind = Edge::Kind::Value) {
  problem.edges.push_back({kind, from, to, problem.nodes[from].cycles, distance});
}

void addRun(Problem &problem, size_t issue, int64_t cycles) {
  size_t run = problem.nodes.size();
  problem.nodes.push_back({Kind::Run, problem.nodes[issue].name, cycles, {cycles}});
  problem.products.push_back({issue, run, issue + 1});
  connect(problem, issue, run);
  connect(problem, run, issue + 1);
  connect(problem, issue, issue + 1);
}

enum : uint8_t { A, WaitA, Work, Pack, B, WaitB, RunA, RunB };

/// Product a, work on its result, and product b of that, which accumulates.
Problem chain(int64_t a = 100, int64_t work = 100, int64_t b = 100) {
  Problem problem{.nodes = {{Kind::Issue, "a"},
                            {Kind::Wait, "wait a"},
                            {Kind::Work, "work", work},
                            {Kind::Work, "pack", 10, {}, /*writesOperand=*/true},
                            {Kind::Issue, "b"},
                            {Kind::Wait, "wait b"}},
                  .warpNodes = 6};
  addRun(problem, A, a);
  addRun(problem, B, b);
  connect(problem, WaitA, Work);
  connect(problem, Work, Pack);
  connect(problem, Pack, B);
  connect(problem, B, B, 1);
  problem.lifetimes = {{A, 64, {{Work, 0}}}, {Work, 64, {{Pack, 0}}}, {Pack, 32, {{WaitB, 0}}}};
  return problem;
}

const Order kOverlapped = {{A, 0}, {B, 1}, {WaitA, 0}, {Work, 0}, {WaitB, 1}, {Pack, 0}};

Solution timed(const Problem &problem, const Order &order) {
  return timeOrder(problem, order).value_or(Solution());
}

#define EXPECT_HOLDS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST(Timing, MatchesASumByHand) {
  EXPECT_EQ(timed(chain(), plainOrder(chain())).interval, 1 + 100 + 1 + 100 + 10 + 1 + 100 + 1);
  EXPECT_EQ(timed(chain(), kOverlapped).interval, 1 + 100 + 1 + 100 + 1 + 10);
  EXPECT_EQ(orderOf(chain(), timed(chain(), kOverlapped)), kOverlapped);
}

TEST(Verifier, RefusesABreachOfEachRule) {
  Problem problem = chain();
  const Solution good = timed(problem, kOverlapped);
  ASSERT_EQ(verify(problem, good), "");
  auto moved = [&](size_t node, int64_t by) {
    Solution changed = good;
    changed.starts[node] += by;
    return verify(problem, changed);
  };
  EXPECT_HOLDS(moved(Work, -1), "'work' starts too soon after 'wait a'");
  EXPECT_HOLDS(moved(WaitB, 1), "at once");
  EXPECT_HOLDS(moved(WaitB, 2 * good.interval), "is not in a stage");
  EXPECT_HOLDS(moved(RunB, -1), "'b' starts before 'a' has left the matrix units");
  EXPECT_HOLDS(moved(WaitB, good.interval), "'b' is left running into the next trip");
  EXPECT_HOLDS(faultOf(problem, {{A, 0}, {B, 1}, {WaitA, 0}, {Work, 0}, {Pack, 0}, {WaitB, 1}}),
               "'pack' writes a product's registers while 'b' runs");
  EXPECT_HOLDS(faultOf(problem, {{A, 0}, {Work, 0}, {WaitA, 0}, {Pack, 0}, {B, 0}, {WaitB, 0}}),
               "'work' comes before 'wait a'");
  EXPECT_HOLDS(verify(problem, {}), "needs an interval");
  problem.registerLimit = 95;
  EXPECT_HOLDS(verify(problem, good), "it needs 96 registers");
}

TEST(Heuristic, OverlapsOnlyIfRegistersAllow) {
  Problem problem = chain();
  problem.registerLimit = 96;
  EXPECT_EQ(orderOf(problem, solveByHeuristic(problem)), kOverlapped);
  problem.registerLimit = 95;
  EXPECT_EQ(orderOf(problem, solveByHeuristic(problem)), plainOrder(problem));
}

TEST(Exact, ImprovesOnAPoorStart) {
  Problem problem = chain();
  problem.registerLimit = 96;
  ExactAnswer answer = solveExactly(problem, timed(problem, plainOrder(problem)), 600);
  EXPECT_EQ(answer.doubt, "");
  EXPECT_EQ(answer.best.interval, timed(problem, kOverlapped).interval);
}

TEST(Exact, KeepsWhatIsKnownWhenTheTimeIsUp) {
  Solution plain = timed(chain(), plainOrder(chain()));
  ExactAnswer answer = solveExactly(chain(), plain, 0);
  EXPECT_HOLDS(answer.doubt, "out of time");
  EXPECT_EQ(answer.best.starts, plain.starts);
}

/// Every permutation in every choice of stages, but for those that split a product from its wait.
int64_t leastByExhaustion(const Problem &problem) {
  int64_t least = INT64_MAX;
  for (int64_t code = 0; code < kMostStages * kMostStages * kMostStages; ++code) {
    int64_t work = code % kMostStages, pack = code / kMostStages % kMostStages,
            b = code / kMostStages / kMostStages;
    if (work > pack || pack > b)
      continue;
    Order order = {{A, 0}, {WaitA, 0}, {Work, work}, {Pack, pack}, {B, b}, {WaitB, b}};
    do {
      if (timeOrder(problem, order, 1 << 20))
        if (Solution solution = timed(problem, order); verify(problem, solution).empty())
          least = std::min(least, solution.interval);
    } while (std::ranges::next_permutation(order, {}, &Place::node).found);
  }
  return least;
}

TEST(Solvers, AgreeWithExhaustionOnRandomProblems) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    auto upTo = [&](int64_t most) { return 1 + int64_t(random() % most); };
    int64_t a = upTo(400), work = upTo(800), b = upTo(400);
    Problem problem = chain(a, work, b);
    problem.registerLimit = 32 + 32 * upTo(5);
    problem.nodes.push_back({Kind::Copy, "copy", upTo(500)});
    size_t copy = problem.nodes.size() - 1;
    connect(problem, copy, copy, 1, Edge::Kind::Copy);
    connect(problem, copy, A, 0, Edge::Kind::Copy);
    connect(problem, copy, B, 0, Edge::Kind::Copy);
    connect(problem, WaitB, copy, upTo(3), Edge::Kind::Ring);

    Solution plain = timed(problem, plainOrder(problem)), quick = solveByHeuristic(problem);
    ExactAnswer exact = solveExactly(problem, plain, 600);
    EXPECT_EQ(verify(problem, quick), "");
    EXPECT_EQ(verify(problem, exact.best), "");
    EXPECT_EQ(exact.doubt, "");
    EXPECT_EQ(exact.best.interval, leastByExhaustion(problem));
    EXPECT_LE(quick.interval, plain.interval);
    EXPECT_LE(quick.interval, exact.best.interval * 11 / 10);
  }
}

} // namespace
} // namespace nautilus::modulo

// Modulo scheduling of one loop, stated apart from the IR and from any solver.
//
// A trip starts every `interval` cycles. The computing warps run their nodes one after another; products and
// copies run beside them. A node that starts at cycle t of its own trip is in stage t / interval, and its
// place in the order is given by t % interval. With products a and b, and work w between them:
//
//     warps    issue a(1)  issue b(0)  wait a(1)  w(1)......  wait b(0)       b is in stage 1
//     matrix   a(1)....................b(0).............
//
// The rules, which the verifier and the solvers cite:
//   1. Each edge's target starts at least `latency` after its source, of `distance` trips before.
//   2. The warps run one node at a time, in at most kMostStages stages, and none straddles the loop's top.
//   3. The matrix units run one product at a time, in the order of issue.
//   4. A product is waited for in its own stage. Only if `mayRunOn` can they all be left running into the
//   next
//      trip: then every wait is in stage 1, and all else in stage 0.
//   5. A node that writes a product's registers runs while no product does.
//   6. After each node, the live values fit in `registerLimit`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nautilus::modulo {

inline constexpr int64_t kMostStages = 3;
inline constexpr size_t kMostNodes = 48;

enum Unit : uint8_t { Matrix, Arithmetic, Special, Copier };
inline constexpr std::array<std::string_view, 4> kUnitNames = {"matrix", "arithmetic", "special function",
                                                               "copy"};
/// Cycles on each unit.
using Load = std::array<int64_t, kUnitNames.size()>;

struct Node {
  enum class Kind : uint8_t { Work, Issue, Wait, Run, Copy };
  Kind kind = Kind::Work;
  std::string name;
  int64_t cycles = 1;
  Load load = {};
  bool writesOperand = false; // rule 5
  int64_t scratchRegisters = 0;
};

struct Edge {
  enum class Kind : uint8_t {
    Value,
    Reuse, // the target overwrites what the source reads
    Copy,  // into or out of a copy
    Ring   // the distance is a ring's depth
  };
  Kind kind = Kind::Value;
  size_t from = 0, to = 0;
  int64_t latency = 0, distance = 0;
};

struct Product {
  size_t issue = 0, run = 0, wait = 0;
};

/// Registers that are taken from one node's start until the start of the last that needs them.
struct Lifetime {
  struct Use {
    size_t node = 0;
    int64_t distance = 0;
  };
  size_t node = 0;
  int64_t registers = 0;
  std::vector<Use> uses;
};

struct Problem {
  /// The first `warpNodes` are the warps', in an order that is legal in one stage. Runs and copies follow.
  std::vector<Node> nodes;
  size_t warpNodes = 0;
  std::vector<Edge> edges;
  std::vector<Product> products;
  std::vector<Lifetime> lifetimes;
  /// For each thread; the limit includes those that are taken throughout.
  int64_t fixedRegisters = 0, registerLimit = INT32_MAX;
  bool mayRunOn = false;

  /// Of one trip. No interval is shorter than the largest.
  Load load() const;
};

struct Solution {
  int64_t interval = 0;
  /// For each node. A copy may start before its trip does.
  std::vector<int64_t> starts;
};

struct Place {
  size_t node = 0;
  int64_t stage = 0;
  bool operator==(const Place &) const = default;
};
/// Each of the warps' nodes, once.
using Order = std::vector<Place>;

Order plainOrder(const Problem &problem);
Order orderOf(const Problem &problem, const Solution &solution);
int64_t stagesOf(const Order &order);
/// Whether products are left running from one trip into the next.
bool runsOn(const Problem &problem, const Order &order);

/// The earliest starts that rules 1 to 3 allow this order: at a given interval, or at the least.
std::optional<Solution> timeOrder(const Problem &problem, const Order &order, int64_t interval);
std::optional<Solution> timeOrder(const Problem &problem, const Order &order);

/// The first rule that the solution breaks, in words; empty if none. It shares no code with the solvers.
std::string verify(const Problem &problem, const Solution &solution);
int64_t peakRegisters(const Problem &problem, const Solution &solution);

/// Why no timing of this order is a solution; empty if one is.
std::string faultOf(const Problem &problem, const Order &order);

} // namespace nautilus::modulo

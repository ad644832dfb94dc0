// The numerical check of a derived rolling update.
#include "nautilus/Analysis/Separability.h"
#include "nautilus/Analysis/Simplify.h"

#include <random>

namespace nautilus::fusion {
namespace {

using Values = llvm::DenseMap<Expr, double>;

/// One run of a loop, in which whatever the derivation does not look into is a random value.
class Trial {
public:
  static constexpr int kPoints = 9;

  Trial(const Loop &loop, unsigned seed) : loop(loop), random(seed), isSigned(seed % 2 == 0) {}

  void run() {
    for (const State &state : loop.states)
      states[state.value] = identity(state);
    for (auto [begin, end] : {std::pair(0, 2), std::pair(2, 3), std::pair(3, 7), std::pair(7, kPoints)}) {
      for (const State &state : loop.states)
        states[previousOf(state.value)] = states.lookup(state.value);
      for (const State &state : loop.states) {
        double repaired = at(state.repair ? state.repair : previousOf(state.value), 0);
        states[state.value] = reduce(state, repaired, begin, end);
      }
    }
  }

  double identity(const State &state) const {
    return *identityOf(state.reduction, state.value.domain(), state.value.getContext()).asReal();
  }

  double reduce(const State &state, double total, int begin, int end) {
    for (int point = begin; point < end; ++point)
      total = evaluateReal(combinerOf(state.reduction), {total, at(state.term, point)});
    return total;
  }

  double at(Expr root, int point) {
    Values known;
    auto evaluate = [&](auto &self, Expr node) -> double {
      if (std::optional<double> constant = node.asReal())
        return *constant;
      if (auto found = states.find(node); found != states.end())
        return found->second;
      if (isOpaque(node))
        return draw(node, point);
      if (auto found = known.find(node); found != known.end())
        return found->second;
      auto operands = llvm::map_to_vector(node.operands(), [&](Expr e) { return self(self, e); });
      return known[node] = node.is(Kind::Cast) ? operands[0] : evaluateReal(node.kind(), operands);
    };
    return evaluate(evaluate, root);
  }

  Values states;

private:
  /// Comparisons that vary along the loop are drawn too, or some would never hold.
  bool isOpaque(Expr node) const {
    bool compares = node.is(Kind::Less) || node.is(Kind::LessEqual) || node.is(Kind::Equal);
    return !isElementwise(node.kind()) || (compares && node.operand(0) != node.operand(1) &&
                                           !node.contains(Kind::State) && dependsOnAny(node, loop.indices));
  }

  double draw(Expr node, int point) {
    auto [entry, isNew] = drawn.try_emplace({node, dependsOnAny(node, loop.indices) ? point : 0});
    if (isNew) {
      double unit = static_cast<double>(random()) / static_cast<double>(std::mt19937::max());
      entry->second = node.domain() == Domain::Bool ? unit < 0.8
                      : node.is(Kind::Size)         ? 2 + unit
                                                    : 0.1 + 0.8 * unit;
      if (isSigned && node.domain() == Domain::Real && random() % 2)
        entry->second = -entry->second;
    }
    return entry->second;
  }

  const Loop &loop;
  std::mt19937 random;
  /// Without signs, every logarithm and root exists.
  bool isSigned;
  llvm::DenseMap<std::pair<Expr, int>, double> drawn;
};

} // namespace

bool agreesNumerically(const RollingUpdate &update, const State &state, llvm::ArrayRef<Factor> outer) {
  for (unsigned seed = 1; seed <= 6; ++seed) {
    Trial trial(update.loop, seed);
    trial.run();
    double fused = trial.at(update.value, 0);
    trial.states[state.value] = trial.reduce(state, trial.identity(state), 0, Trial::kPoints);
    double written = trial.at(outer.empty() ? state.value : scaledBy(state.value, outer), 0);
    if (std::isfinite(written) && !(std::abs(fused - written) <= 1e-9 * (std::abs(written) + 1e-3)))
      return false;
  }
  return true;
}

} // namespace nautilus::fusion

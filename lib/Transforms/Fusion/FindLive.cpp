// Supposes that a condition of a `where` fails, and sees whether every term of the loop becomes the identity
// of its reduction. The language lets a masked term be skipped whole, so 0 * x is 0 and -inf + x is -inf
// here.
#include "nautilus/Analysis/Magnitudes.h"
#include "nautilus/Analysis/Separability.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

constexpr size_t kMostConditions = 32;

class Supposition {
public:
  Supposition(Expr failing, const Kernel &kernel)
      : failing(failing), holding(negation(failing)), kernel(kernel) {}

  bool isIdentity(const State &state) {
    Expr term = state.term;
    std::optional<double> value = term.domain() == Domain::Bool ? truthOf(term) : valueOf(term);
    return value && value == identityOf(state.reduction, state.value.domain(), term.getContext()).asReal();
  }

private:
  std::optional<double> truthOf(Expr condition) {
    if (condition == failing || condition == holding)
      return condition == holding;
    if (auto found = truths.find(condition); found != truths.end())
      return found->second;
    std::optional<double> truth;
    if (condition.is(Kind::Not)) {
      if (std::optional<double> inner = truthOf(condition.operand(0)))
        truth = *inner == 0;
    } else if (condition.is(Kind::And) || condition.is(Kind::Or)) {
      std::optional<double> a = truthOf(condition.operand(0)), b = truthOf(condition.operand(1));
      double absorbing = condition.is(Kind::Or);
      if (a == absorbing || b == absorbing || a == b)
        truth = a == absorbing ? a : b;
    }
    return truths[condition] = truth;
  }

  /// The constant that a node becomes through a `where`.
  std::optional<double> valueOf(Expr node) {
    if (!node.contains(Kind::Where) || !(isElementwise(node.kind()) || node.is(Kind::Sum)))
      return std::nullopt;
    if (auto found = values.find(node); found != values.end())
      return found->second;
    std::optional<double> value = compute(node);
    return values[node] = value;
  }

  std::optional<double> constantOf(Expr node) { return node.isConstant() ? node.asReal() : valueOf(node); }

  std::optional<double> compute(Expr node) {
    if (node.is(Kind::Where)) {
      if (std::optional<double> truth = truthOf(node.operand(0)))
        return constantOf(node.operand(*truth != 0 ? 1 : 2));
      std::optional<double> a = constantOf(node.operand(1));
      return a == constantOf(node.operand(2)) ? a : std::nullopt;
    }
    std::optional<double> a = valueOf(node.operand(0));
    bool isInfinite = a && std::isinf(*a);
    if (node.is(Kind::Sum) || node.is(Kind::Cast))
      return a == 0.0 || (isInfinite && isOptionalCast(node)) ? a : std::nullopt;
    std::optional<double> b = valueOf(node.operands().back());
    if (node.domain() != Domain::Real)
      return node.is(Kind::Mul) && (a == 0.0 || b == 0.0) ? std::optional(0.0) : std::nullopt;
    if (llvm::all_of(node.operands(), [&](Expr operand) { return constantOf(operand).has_value(); }))
      return evaluateReal(node.kind(),
                          llvm::map_to_vector(node.operands(), [&](Expr e) { return *constantOf(e); }));

    switch (node.kind()) {
    case Kind::Mul:
    case Kind::Div: {
      if (a == 0.0 || (node.is(Kind::Mul) && b == 0.0))
        return 0;
      bool scalesFirst = node.is(Kind::Mul) && !isInfinite;
      std::optional<double> scaled = scalesFirst ? b : a;
      bool keepsSign = magnitudeOf(node.operand(!scalesFirst), kernel).low > 0;
      return scaled && std::isinf(*scaled) && keepsSign ? scaled : std::nullopt;
    }
    case Kind::Add:
    case Kind::Sub:
      if (b && std::isinf(*b))
        return node.is(Kind::Add) ? *b : -*b;
      return isInfinite ? a : std::nullopt;
    default:
      return std::nullopt;
    }
  }

  Expr failing, holding;
  const Kernel &kernel;
  DenseMap<Expr, std::optional<double>> truths, values;
};

/// What may be needed for a `where` of the loop to take one branch or the other.
llvm::SetVector<Expr> candidatesOf(const Loop &loop) {
  llvm::SetVector<Expr> candidates;
  DenseSet<Expr> seen;
  auto add = [&](auto &self, Expr condition) -> void {
    if (!seen.insert(condition).second)
      return;
    Expr inner = condition.is(Kind::Not) ? condition.operand(0) : Expr();
    if (condition.is(Kind::And))
      llvm::for_each(condition.operands(), [&](Expr part) { self(self, part); });
    else if (inner && inner.is(Kind::Or))
      llvm::for_each(inner.operands(), [&](Expr part) { self(self, negation(part)); });
    else if (candidates.size() < kMostConditions)
      candidates.insert(condition);
  };
  for (const State &state : loop.states) {
    forEachNode(state.term, [&](Expr node) {
      Expr condition = node.is(Kind::Where) ? node.operand(0) : Expr();
      if (condition && dependsOnAny(condition, loop.indices)) {
        add(add, condition);
        add(add, negation(condition));
      }
    });
  }
  return candidates;
}

/// Whether a condition can be tested before a trip, for less than the trip costs. Only a matrix product
/// is worth a second look at data.
bool isTestable(Expr condition, const Loop &loop, const Kernel &kernel, bool hasProduct) {
  bool isCheap = true;
  forEachNode(condition, [&](Expr node) {
    bool isData = dependsOnAny(node, loop.indices) && (node.is(Kind::Read) || node.domain() == Domain::Real);
    isCheap &= !isReduction(node.kind()) && !loop.find(node) && (!isData || hasProduct);
  });
  return isCheap && llvm::all_of(condition.freeIndices(), [&](Expr index) {
           return llvm::is_contained(loop.indices, index) || llvm::is_contained(kernel.parallel, index);
         });
}

} // namespace

LogicalResult findLivePoints(ProgramOp program) {
  rewriteKernels(program, [&](Kernel &kernel) {
    Variation variation(kernel);
    for (Loop &loop : kernel.loops) {
      bool hasProduct = false;
      forEachSum(loop, [&](ArrayRef<Expr> binders, Expr term) {
        hasProduct |= sidesOf(factorsOf(term), binders, variation, program).has_value();
      });
      Expr live = Expr::boolean(program.getContext(), true);
      for (Expr candidate : candidatesOf(loop)) {
        Supposition supposition(candidate, kernel);
        if (isTestable(candidate, loop, kernel, hasProduct) &&
            llvm::all_of(loop.states, [&](const State &state) { return supposition.isIdentity(state); }))
          live = both(live, candidate);
      }
      if (live.isConstant())
        continue;
      loop.live = live;
      emitRemark(kernel.location) << "kernel '" << kernel.name << "': the loop of '" << loop.states[0].name()
                                  << "' needs only the points where " << briefly(live);
    }
  });
  return success();
}

} // namespace nautilus

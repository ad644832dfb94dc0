// nautilus-lazy-repair: sums of exponentials follow a reference point that trails the running maximum, so
// that most trips leave a matrix product's accumulator alone.
//
//   m = max_of s
//   r = m - previous(r) <= log(256) ? previous(r) : m
//   t = sum exp(s - r) * v   repair previous(t) * exp(previous(r) - r)
//
// After the loop, readers of t get t * exp(r - m), so m is still the true maximum for all of them.
#include "Emitter.h"
#include "States.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Tiling.h"

#include <numbers>

using namespace mlir;

namespace nautilus {
namespace {

using namespace tiling;

/// A term may grow by this factor before the reference moves.
constexpr double kHeadroom = 256;

double largestValueOf(Element element) {
  switch (element) {
  case Element::F16:
    return 65504;
  case Element::F8E4M3FN:
    return 448;
  case Element::F8E5M2:
    return 57344;
  default:
    return INFINITY;
  }
}

class LazyRepair {
public:
  explicit LazyRepair(StateOp extreme)
      : extreme(extreme), state(extreme.getState()), isMaximum(extreme.getReduction() == Kind::MaxOf) {}

  /// Finds the states that read the extreme, and checks that each is a sum that is proportional to exp(-m).
  bool match() {
    auto states = extreme->getBlock()->getOps<StateOp>();
    auto reads = [](StateOp reader, Expr read) {
      return readsState(reader.getTerm(), read) || readsState(reader.getRepairAttr(), read);
    };
    llvm::copy_if(states, std::back_inserter(sums), [&](StateOp op) { return reads(op, state); });
    for (StateOp sum : sums) {
      Expr repair = sum.getRepairAttr(), previous = previousOf(sum.getState());
      if (sum.getReduction() != Kind::Sum || !repair || !repair.is(Kind::Mul) ||
          !llvm::is_contained(repair.operands(), previous) || sum->isBeforeInBlock(extreme))
        return false;
      Expr own = repair.operand(repair.operand(0) == previous);
      if (factor ? own != factor : !matchFactor(own))
        return false;
      if (!boundOf(sum.getTerm()) ||
          llvm::any_of(states, [&](StateOp other) { return other != sum && reads(other, sum.getState()); }))
        return false;
    }
    return !sums.empty();
  }

  /// Only an accumulator's repair is dear enough, and only a loop of several trips has any to skip.
  bool pays(TilingAttr tiling) {
    auto hasOwnAxis = [&](Expr a, Expr b) {
      return llvm::any_of(a.freeIndices(),
                          [&](Expr i) { return extentOf(i, tiling) > 1 && !b.dependsOn(i); });
    };
    auto takesTrips = [&](Expr index) {
      return index.bound().asInteger().value_or(INT64_MAX) > 2 * extentOf(index, tiling);
    };
    return llvm::any_of(exprsOf(extreme->getParentOfType<LoopOp>().getIndices()), takesTrips) &&
           llvm::any_of(sums, [&](StateOp sum) {
             Expr term = sum.getTerm();
             return term.is(Kind::Mul) && hasOwnAxis(term.operand(0), term.operand(1)) &&
                    hasOwnAxis(term.operand(1), term.operand(0));
           });
  }

  void apply() {
    Expr reference = Expr::state(state.getContext(), (state.label() + "_reference").str(), Domain::Real);
    while (isTaken(reference))
      reference = Expr::state(state.getContext(), (reference.label() + "_").str(), Domain::Real);
    Expr old = previousOf(reference), previous = previousOf(state);
    // The test fails on inf - inf and on NaN, so the reference takes those from the extreme.
    Expr stays =
        lessEqual(isMaximum ? state - old : old - state, realLike(state, std::log(kHeadroom) / rate));
    OpBuilder builder(state.getContext());
    builder.setInsertionPointAfter(extreme);
    StateOp::create(builder, extreme.getLoc(), reference, extreme.getReduction(),
                    identityOf(extreme.getReduction(), Domain::Real, state.getContext()),
                    where(stays, old, state));
    for (StateOp sum : sums)
      rewriteExprs(sum, [&](Expr expr) {
        return rewriteNodes(expr, [&](Expr node) {
          return node == state ? reference : node == previous ? old : node;
        });
      });

    Expr last = rewriteNodes(factor, [&](Expr node) { return node == previous ? reference : node; });
    for (Operation *op = extreme->getParentOp()->getNextNode(); op; op = op->getNextNode())
      rewriteExprs(
          op, [&](Expr expr) { return rewriteNodes(expr, [&](Expr node) { return settle(node, last); }); });
    explain(extreme) << "the sums that read '" << state.label()
                     << "' are repaired only when their terms have grown by 2^8";
  }

private:
  bool isTaken(Expr name) {
    auto named = [&](StateOp op) { return WalkResult(failure(op.getState().label() == name.label())); };
    return extreme->getParentOfType<KernelOp>().walk(named).wasInterrupted();
  }

  /// Applies the last repair. It is between 2^-8 and 1, so it may join a further factor, which is often
  /// smaller.
  Expr settle(Expr node, Expr last) {
    if (llvm::any_of(sums, [&](StateOp sum) { return sum.getState() == node; }))
      return Expr::apply(Kind::Mul, {node, last});
    for (size_t side : llvm::seq(node.is(Kind::Mul) ? 2 : node.is(Kind::Div) ? 1 : 0))
      if (Expr repaired = node.operand(side); repaired.is(Kind::Mul) && repaired.operand(1) == last)
        return repaired.with({repaired.operand(0), node.with({last, node.operand(1 - side)})});
    return node;
  }

  /// The factor must be exp((previous(m) - m) * c), with either base, and m may be guarded.
  bool matchFactor(Expr candidate) {
    if (!candidate.is(Kind::Exp) && !candidate.is(Kind::Exp2))
      return false;
    rate = candidate.is(Kind::Exp) ? 1 : std::numbers::ln2;
    Expr difference = candidate.operand(0);
    while (difference.is(Kind::Mul) || difference.is(Kind::Div)) {
      bool constantFirst = difference.is(Kind::Mul) && difference.operand(0).isConstant();
      rate =
          evaluateReal(difference.kind(), {rate, difference.operand(!constantFirst).asReal().value_or(NAN)});
      difference = difference.operand(constantFirst);
    }
    if (!(rate > 0x1p-40 && rate < 0x1p40) || !difference.is(Kind::Sub) ||
        difference.operand(!isMaximum) != previousOf(state))
      return false;
    Expr current = difference.operand(isMaximum);
    factor = candidate;
    return current == state || guardedValueOf(current) == state;
  }

  /// For a term that is proportional to the exponential of the extreme's own term, the most that it can be
  /// when that is 1. Nothing for any other, nor if a cast in it lacks the headroom.
  std::optional<double> boundOf(Expr term) {
    auto isFree = [&](Expr expr) { return !readsState(expr, state); };
    switch (term.kind()) {
    case Kind::Exp:
    case Kind::Exp2: {
      Expr previous = previousOf(state), score = extreme.getTerm();
      if (term == rewriteNodes(factor, [&](Expr node) { return node == previous ? score : node; }))
        return 1;
      return std::nullopt;
    }
    case Kind::Cast: {
      std::optional<double> bound = boundOf(term.operand(0));
      bool fits =
          bound && isReal(term.element()) && *bound * kHeadroom * 1.01 <= largestValueOf(term.element());
      return fits ? bound : std::nullopt;
    }
    case Kind::Where:
      if (!isFree(term.operand(0)) || (term.operand(1).asReal() != 0.0 && term.operand(2).asReal() != 0.0))
        return std::nullopt;
      return boundOf(term.operand(term.operand(2).asReal() == 0.0 ? 1 : 2));
    case Kind::Mul:
    case Kind::Div: {
      bool freeFirst = term.is(Kind::Mul) && isFree(term.operand(0));
      Expr other = term.operand(!freeFirst);
      std::optional<double> bound = isFree(other) ? boundOf(term.operand(freeFirst)) : std::nullopt;
      if (!bound)
        return bound;
      return other.isConstant() ? std::abs(evaluateReal(term.kind(), {*bound, *other.asReal()})) : INFINITY;
    }
    default:
      return std::nullopt;
    }
  }

  StateOp extreme;
  Expr state;
  bool isMaximum;
  SmallVector<StateOp> sums;
  Expr factor;
  /// The factor is exp(rate * (previous(m) - m)).
  double rate = 0;
};

} // namespace

LogicalResult repairLazily(ProgramOp program) {
  for (KernelOp kernel : program.getOps<KernelOp>()) {
    TilingAttr tiling = tilingOf(program, kernel.getSymName());
    kernel.walk([&](StateOp state) {
      if (!tiling || !isPlainExtreme(state))
        return;
      if (LazyRepair repair(state); repair.match() && repair.pays(tiling))
        repair.apply();
    });
  }
  return success();
}

} // namespace nautilus

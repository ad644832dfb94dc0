#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Separability.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

/// Puts each state into the earliest loop that can take it.
class LoopFuser {
public:
  LoopFuser(Kernel &kernel, const llvm::StringSet<> &ownPass, ProgramOp program)
      : kernel(kernel), ownPass(ownPass), program(program), names(kernel.names(program)) {}

  void run() {
    for (const Loop &loop : std::exchange(kernel.loops, {})) {
      for (State state : loop.states) {
        state.term = resolve(state.term);
        Expr value = place(state, loop.indices);
        values[state.value] = value;
      }
    }
    for (Store &store : kernel.stores)
      store.value = resolve(store.value);
    kernel.dropUnusedStates();
  }

private:
  Expr resolve(Expr expr) const {
    return rewriteNodes(expr, [&](Expr node) { return values.lookup_or(node, node); });
  }

  InFlightDiagnostic explainState(const State &state) const {
    return emitRemark(kernel.location) << "kernel '" << kernel.name << "': '" << state.name() << "' ";
  }

  Expr place(State state, ArrayRef<Expr> indices) {
    Factors outer;
    if (state.reduction == Kind::Sum) {
      Hoisted hoisted = hoistFactors(state.term, indices, kernel, program);
      outer = hoisted.outer;
      state.term = hoisted.term;
    }
    if (!outer.empty())
      explainState(state) << "is multiplied by " << briefly(productOf(outer, program.getContext()))
                          << " after its loop";

    Exprs read = statesOf(state.term);
    Loop *first = kernel.loops.begin();
    for (Loop &loop : kernel.loops)
      if (llvm::any_of(read, [&](Expr value) { return loop.find(value); }))
        first = &loop + 1;
    if (first != kernel.loops.begin() && first[-1].indices == indices)
      if (Expr value = roll(state, outer, first[-1]))
        return value;

    Loop *home =
        std::find_if(first, kernel.loops.end(), [&](const Loop &loop) { return loop.indices == indices; });
    if (home == kernel.loops.end())
      home = &kernel.loops.emplace_back(Loop{Exprs(indices)});
    const State *same = llvm::find_if(home->states, [&](const State &other) {
      return other.reduction == state.reduction && other.term == state.term;
    });
    if (same == home->states.end() && !home->states.empty())
      explainState(state) << "shares the loop of '" << home->states.front().name() << "'";
    Expr value = same == home->states.end() ? home->states.emplace_back(state).value : same->value;
    return outer.empty() ? value : scaledBy(value, outer);
  }

  Expr roll(const State &state, ArrayRef<Factor> outer, Loop &loop) {
    Exprs read = statesOf(state.term);
    StringRef needed = llvm::find_if(read, [&](Expr value) { return loop.find(value); })->label();
    RollingUpdate update = deriveRollingUpdate(state, outer, loop, kernel, names, program);
    // A selection compares for equality, so its values must be the very ones that made the extreme.
    if (ownPass.contains(state.name()) && !selectsExtreme(state, loop))
      update = {loop, {}, "the schedule says so"};
    else if (update.value && !agreesNumerically(update, state, outer))
      update = {loop, {}, "the derived update failed its numerical check"};
    if (!update.value) {
      explainState(state) << "is not fused with '" << needed
                          << "', and takes a pass of its own: " << update.obstacle;
      return {};
    }
    explainState(state) << "joins the loop of '" << needed << "' by a rolling update";
    for (const State &added : ArrayRef(update.loop.states).drop_front(loop.states.size()))
      if (added.repair)
        explainState(added) << "has the repair " << briefly(added.repair);
    loop = update.loop;
    return update.value;
  }

  Kernel &kernel;
  const llvm::StringSet<> &ownPass;
  ProgramOp program;
  Names names;
  /// Each state as written, in terms of the states that are kept.
  DenseMap<Expr, Expr> values;
};

} // namespace

LogicalResult fuseLoops(ProgramOp program) {
  llvm::StringSet<> reductions, ownPass;
  WalkResult walk = program.walk([&](StateOp state) {
    reductions.insert(state.getState().label());
    auto loop = state->getParentOfType<LoopOp>();
    return state.getRepairAttr() || loop.getBeginAttr() || loop.getEndAttr() ? WalkResult::interrupt()
                                                                             : WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return emitError(program.getLoc()) << "loops that have repairs or pieces are fused already";
  FusionAttr fusion = scheduleOf(program).getFusion();
  for (Attribute entry :
       fusion &&fusion.getPasses() ? fusion.getPasses().getValue() : ArrayRef<Attribute>()) {
    auto name = dyn_cast<StringAttr>(entry);
    if (!name || !reductions.contains(name))
      return emitError(program.getLoc())
             << "the schedule's 'passes' has " << entry << ", which names no loop's reduction";
    ownPass.insert(name);
  }
  rewriteKernels(program, [&](Kernel &kernel) { LoopFuser(kernel, ownPass, program).run(); });
  return success();
}

} // namespace nautilus

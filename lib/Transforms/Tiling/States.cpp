#include "States.h"

#include <cmath>

using namespace mlir;

namespace nautilus::tiling {

Expr previousOf(Expr state) { return Expr::previous(state.getContext(), state.label(), state.domain()); }

bool readsState(Expr expr, Expr state) {
  if (!expr || !state || (!expr.contains(Kind::State) && !expr.contains(Kind::Previous)))
    return false;
  bool found = false;
  Expr previous = previousOf(state);
  forEachNode(expr, [&](Expr node) { found |= node == state || node == previous; });
  return found;
}

bool isPlainExtreme(StateOp state) {
  return (state.getReduction() == Kind::MaxOf || state.getReduction() == Kind::MinOf) && !state.getRepair() &&
         state.getState().is(Kind::State) && state.getState().domain() == Domain::Real;
}

Expr guardedValueOf(Expr expr) {
  if (!expr.is(Kind::Where) || !expr.operand(0).is(Kind::Equal) || expr.operand(1).asReal() != 0.0)
    return {};
  ArrayRef<Expr> compared = expr.operand(0).operands();
  bool guards = llvm::is_contained(compared, expr.operand(2)) &&
                llvm::any_of(compared, [](Expr side) { return std::isinf(side.asReal().value_or(0)); });
  return guards ? expr.operand(2) : Expr();
}

void rewriteExprs(Operation *root, function_ref<Expr(Expr)> rewrite) {
  auto apply = [&](Expr expr) { return expr ? rewrite(expr) : expr; };
  root->walk([&](Operation *op) {
    if (auto state = dyn_cast<StateOp>(op)) {
      state.setTermAttr(apply(state.getTerm()));
      state.setRepairAttr(apply(state.getRepairAttr()));
    } else if (auto loop = dyn_cast<LoopOp>(op)) {
      loop.setLiveAttr(apply(loop.getLiveAttr()));
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      store.setValueAttr(apply(store.getValue()));
      store.setNextAttr(apply(store.getNextAttr()));
      store.setSubscriptsAttr(
          arrayOf(op->getContext(), llvm::map_to_vector(exprsOf(store.getSubscripts()), apply)));
    }
  });
}

} // namespace nautilus::tiling

#include "Legality.h"
#include "States.h"

using namespace mlir;

namespace nautilus::tiling {
namespace {

constexpr int64_t kLargestExtent = int64_t{1} << 20;

/// Walks a kernel as the emitter will, which takes all this for granted.
class ScopeChecker {
public:
  LogicalResult check(KernelOp kernel) {
    SmallVector<Expr> parallel = exprsOf(kernel.getParallel());
    declare(parallel, {}, kernel);
    for (Operation &op : *kernel.getBody()) {
      if (auto loop = dyn_cast<LoopOp>(op))
        checkLoop(loop, parallel);
      else if (auto store = dyn_cast<StoreOp>(op))
        checkStore(store, parallel);
      else
        refuse(&op, "is neither a loop nor a store");
    }
    return failure(refused);
  }

  llvm::SmallMapVector<StringRef, Expr, 8> indices;

private:
  void refuse(Operation *op, const Twine &why) {
    if (!std::exchange(refused, true))
      op->emitOpError(why);
  }

  SmallVector<Expr> declare(ArrayRef<Expr> added, ArrayRef<Expr> outer, Operation *op) {
    SmallVector<Expr> scope(outer);
    for (Expr index : added) {
      if (!index.is(Kind::Index) || llvm::is_contained(scope, index) ||
          !index.bound().freeIndices().empty() ||
          indices.try_emplace(index.label(), index).first->second != index)
        refuse(op, "needs an index with a name of its own in place of '" + toString(index) + "'");
      scope.push_back(index);
    }
    return scope;
  }

  void checkExpr(Expr expr, ArrayRef<Expr> scope, Operation *op) {
    if (!expr)
      return;
    for (Expr index : expr.freeIndices())
      if (!llvm::is_contained(scope, index))
        refuse(op, "reads the index '" + index.label() + "', which is not in scope");
    forEachNode(expr, [&](Expr node) {
      if ((node.is(Kind::State) || node.is(Kind::Previous)) && !states.contains(node))
        refuse(op, "reads the state '" + node.label() + "', which has no value there");
      if (node.kind() > Kind::All)
        refuse(op, "holds " + nameOf(node.kind()) + ", which fusion must expand");
      if (!isReduction(node.kind()))
        return;
      declare(node.binders(), scope, op);
      forEachNode(node.body(), [&](Expr inner) {
        if (isReduction(inner.kind()))
          declare(inner.binders(), node.binders(), op);
      });
    });
  }

  void checkLoop(LoopOp loop, ArrayRef<Expr> parallel) {
    SmallVector<Expr> scope = declare(exprsOf(loop.getIndices()), parallel, loop), previous;
    checkExpr(loop.getBeginAttr(), parallel, loop);
    checkExpr(loop.getEndAttr(), parallel, loop);
    for (StateOp state : loop.getOps<StateOp>())
      previous.push_back(previousOf(state.getState()));
    states.insert_range(previous);
    for (StateOp state : loop.getOps<StateOp>()) {
      if (!state.getState().is(Kind::State) || state.getReduction() < Kind::Sum ||
          state.getReduction() > Kind::All)
        refuse(state, "needs a state, and one of sum, prod, max_of, min_of, any and all");
      checkExpr(state.getTerm(), scope, state);
      checkExpr(state.getRepairAttr(), scope, state);
      if (!states.insert(state.getState()).second)
        refuse(state, "defines the state '" + state.getState().label() + "' again");
    }
    checkExpr(loop.getLiveAttr(), scope, loop);
    for (Expr state : previous)
      states.erase(state);
  }

  void checkStore(StoreOp store, ArrayRef<Expr> parallel) {
    SmallVector<Expr> scope = declare(exprsOf(store.getSerial()), parallel, store);
    checkExpr(store.getValue(), scope, store);
    checkExpr(store.getNextAttr(), scope, store);
    for (Expr subscript : exprsOf(store.getSubscripts()))
      checkExpr(subscript, scope, store);
  }

  DenseSet<Expr> states;
  bool refused = false;
};

InFlightDiagnostic refuseTiling(KernelOp kernel) {
  return emitError(kernel.getLoc()) << "the tiling of kernel '" << kernel.getSymName() << "' ";
}

LogicalResult checkParallelNames(KernelOp kernel, ArrayAttr names, StringRef field) {
  auto parallel =
      llvm::map_to_vector(exprsOf(kernel.getParallel()), [](Expr index) { return index.label(); });
  llvm::SmallDenseSet<Attribute> seen;
  for (Attribute entry : names ? names.getValue() : ArrayRef<Attribute>()) {
    auto name = dyn_cast<StringAttr>(entry);
    if (!name || !llvm::is_contained(parallel, name.getValue()))
      return refuseTiling(kernel) << "has " << entry << " in `" << field
                                  << "`, which takes the quoted names of parallel indices: "
                                  << llvm::join(parallel, ", ");
    if (!seen.insert(entry).second)
      return refuseTiling(kernel) << "has " << entry << " twice in `" << field << "`; list it once";
  }
  return success();
}

} // namespace

LogicalResult checkTiling(KernelOp kernel, TilingAttr tiling) {
  ScopeChecker checker;
  if (failed(checker.check(kernel)))
    return failure();
  if (!tiling)
    return refuseTiling(kernel) << "is missing; add one to the schedule, or let the scheduler choose";
  for (NamedAttribute tile : tiling.getTiles()) {
    StringRef name = tile.getName().getValue();
    if (!checker.indices.contains(name))
      return refuseTiling(kernel) << "has a tile for '" << name << "', but its indices are "
                                  << llvm::join(llvm::make_first_range(checker.indices), ", ");
    auto extent = dyn_cast<IntegerAttr>(tile.getValue());
    if (!extent || !extent.getType().isSignlessInteger(64) || extent.getInt() < 1 ||
        extent.getInt() > kLargestExtent)
      return refuseTiling(kernel) << "gives '" << name << "' the extent " << tile.getValue()
                                  << "; write a plain integer from 1 to " << kLargestExtent;
  }
  for (StoreOp store : kernel.getOps<StoreOp>())
    for (Expr index : store.getCarried() ? exprsOf(store.getSerial()) : SmallVector<Expr>())
      if (auto extent = tiling.getTiles().getAs<IntegerAttr>(index.label()); extent && extent.getInt() > 1)
        return refuseTiling(kernel) << "has a tile for '" << index.label()
                                    << "', but a recurrence takes one step at a time";
  if (tiling.getGroup() < 1 || tiling.getGroup() > kLargestExtent)
    return refuseTiling(kernel) << "has the group " << tiling.getGroup() << "; write one from 1 to "
                                << kLargestExtent;
  return success(succeeded(checkParallelNames(kernel, tiling.getOrder(), "order")) &&
                 succeeded(checkParallelNames(kernel, tiling.getReversed(), "reversed")));
}

} // namespace nautilus::tiling

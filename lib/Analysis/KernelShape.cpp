#include "nautilus/Analysis/KernelShape.h"

#include "nautilus/Analysis/Program.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace nautilus {

/// The length of a split loop's first piece.
static std::optional<int64_t> lengthOfPiece(Expr end, ProgramOp program) {
  SmallVector<Expr> zeros(end.freeIndices().size(), Expr::integer(end.getContext(), 0));
  return evaluateSizes(substitute(end, end.freeIndices(), zeros), program.getSizes());
}

KernelShape::KernelShape(KernelOp kernel)
    : parallel(exprsOf(kernel.getParallel())), program(kernel->getParentOfType<ProgramOp>()) {
  for (Expr index : parallel)
    noteIndex(index);
  for (auto loop : kernel.getOps<LoopOp>()) {
    SmallVector<Expr> indices = exprsOf(loop.getIndices());
    IndexSet around(indices.begin(), indices.end());
    for (Expr index : indices)
      noteIndex(index);
    if (Expr end = loop.getEndAttr())
      lengths[indices.front()] =
          std::max<int64_t>(1, lengthOfPiece(end, program).value_or(lengths[indices.front()]));
    if (Expr begin = loop.getBeginAttr())
      pieces.insert_range(begin.freeIndices());
    if (loop.getEndAttr() || loop.getLiveAttr())
      trimmed.insert_range(indices);
    if (Expr live = loop.getLiveAttr())
      uneven.insert_range(
          llvm::make_filter_range(live.freeIndices(), [&](Expr index) { return !around.contains(index); }));
    for (auto state : loop.getOps<StateOp>()) {
      IndexSet own;
      for (Expr root : {state.getTerm(), state.getRepairAttr()})
        if (root) {
          own.insert_range(indicesOf(root));
          roots.push_back(root);
          visit(root, around);
        }
      if (state.getReduction() == Kind::Sum)
        noteProduct(state.getTerm(), indices, around, /*isNested=*/false);
      // A term is spread along what it is reduced over, whether or not it varies there.
      own.insert_range(indices);
      meetings.push_back(own);
      own.set_subtract(around);
      stateIndices[state.getState().label()] = own;
    }
  }
  for (auto store : kernel.getOps<StoreOp>()) {
    SmallVector<Expr> serial = exprsOf(store.getSerial()), subscripts = exprsOf(store.getSubscripts());
    for (Expr index : serial)
      noteIndex(index);
    if (store.getCarried()) {
      pieces.insert_range(serial);
      isRecurrence = true;
    }
    Expr target = Expr::read(store.getTensor(), subscripts);
    for (Expr root : {store.getValue(), store.getNextAttr()})
      if (root) {
        roots.push_back(root);
        visit(root, IndexSet(serial.begin(), serial.end()));
      }
    visit(target, {});
    stores.push_back(indicesOf(target));
    if (!subscripts.empty() && llvm::set_is_subset(parallel, stores.back()))
      storedAlong.insert_range(subscripts.back().freeIndices());
  }
}

IndexSet KernelShape::indicesOf(Expr expr) const {
  IndexSet indices(expr.freeIndices().begin(), expr.freeIndices().end());
  if (expr.contains(Kind::State) || expr.contains(Kind::Previous))
    forEachNode(expr, [&](Expr node) {
      if (node.is(Kind::State) || node.is(Kind::Previous))
        indices.insert_range(stateIndices.lookup(node.label()));
    });
  return indices;
}

void KernelShape::noteIndex(Expr index) {
  lengths.insert({index, std::max<int64_t>(1, typicalValue(index.bound(), program))});
}

void KernelShape::noteAccess(ArrayRef<Expr> subscripts) {
  if (subscripts.empty())
    return;
  IndexSet indices;
  for (Expr subscript : subscripts)
    indices.insert_range(subscript.freeIndices());
  double volume = 1;
  for (Expr index : indices)
    volume *= double(lengths.lookup(index));
  for (Expr index : subscripts.back().freeIndices())
    contiguity[index] += volume;
}

void KernelShape::noteProduct(Expr term, ArrayRef<Expr> binders, const IndexSet &around, bool isNested) {
  if (!term.is(Kind::Mul) || term.domain() != Domain::Real)
    return;
  IndexSet left = indicesOf(term.operand(0)), right = indicesOf(term.operand(1)), contracted;
  for (Expr binder : binders)
    if (left.contains(binder) && right.contains(binder))
      contracted.insert(binder);
  if (!contracted.empty() && !llvm::set_is_subset(left, right) && !llvm::set_is_subset(right, left))
    products.push_back({{term.operand(0), term.operand(1)}, contracted, around, isNested});
}

void KernelShape::visit(Expr expr, const IndexSet &around) {
  if (expr.is(Kind::Tensor) || expr.is(Kind::Index) || !visited.insert(expr).second)
    return;
  if (IndexSet indices = indicesOf(expr); !llvm::is_contained(meetings, indices))
    meetings.push_back(indices);
  if (expr.is(Kind::Read))
    noteAccess(expr.subscripts());
  IndexSet inside = around;
  if (isReduction(expr.kind())) {
    IndexSet reduced = indicesOf(expr.body());
    for (Expr binder : expr.binders()) {
      noteIndex(binder);
      inside.insert(binder);
      reduced.insert(binder);
    }
    if (!llvm::is_contained(meetings, reduced))
      meetings.push_back(reduced);
  }
  for (Expr operand : expr.operands())
    visit(operand, inside);
  if (expr.is(Kind::Sum))
    noteProduct(expr.body(), expr.binders(), inside, /*isNested=*/true);
}

} // namespace nautilus

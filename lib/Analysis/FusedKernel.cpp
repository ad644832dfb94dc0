#include "nautilus/Analysis/FusedKernel.h"

#include "nautilus/Analysis/Factors.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus::fusion {

const State *Loop::find(Expr value) const {
  const State *found = llvm::find_if(states, [&](const State &state) { return state.value == value; });
  return found == states.end() ? nullptr : found;
}

const State *Kernel::find(Expr value) const {
  for (const Loop &loop : loops)
    if (const State *state = loop.find(value))
      return state;
  return nullptr;
}

/// Serves both a constant kernel and one that is being changed.
static void forEachSlot(auto &kernel, auto visit) {
  auto visitAll = [&](auto &...slots) { ((slots ? visit(slots) : void()), ...); };
  for (auto &loop : kernel.loops) {
    visitAll(loop.begin, loop.end, loop.live);
    for (auto &state : loop.states)
      visitAll(state.term, state.repair);
  }
  for (auto &store : kernel.stores) {
    llvm::for_each(store.subscripts, visit);
    visitAll(store.value, store.next);
  }
}

void Kernel::forEachExpr(function_ref<void(Expr)> visit) const { forEachSlot(*this, visit); }

void Kernel::rewriteExprs(function_ref<Expr(Expr)> rule) {
  forEachSlot(*this, [&](Expr &slot) { slot = rule(slot); });
}

void Kernel::dropUnusedStates() {
  DenseSet<Expr> needed;
  auto need = [&](Expr expr) { needed.insert_range(expr ? statesOf(expr) : Exprs()); };
  for (const Store &store : stores) {
    need(store.value);
    need(store.next);
    llvm::for_each(store.subscripts, need);
  }
  for (Loop &loop : llvm::reverse(loops)) {
    for (const State &state : llvm::reverse(loop.states))
      if (needed.contains(state.value))
        llvm::for_each(ArrayRef({state.term, state.repair, loop.live}), need);
    llvm::erase_if(loop.states, [&](const State &state) { return !needed.contains(state.value); });
  }
  llvm::erase_if(loops, [](const Loop &loop) { return loop.states.empty(); });
}

Names Kernel::names(ProgramOp program) const {
  Names names = interfaceNamesOf(program);
  auto reserve = [&](Expr node) { names.reserve(node.label()); };
  forEachExpr([&](Expr expr) { forEachNode(expr, reserve); });
  llvm::for_each(parallel, reserve);
  for (const Loop &loop : loops) {
    llvm::for_each(loop.indices, reserve);
    for (const State &state : loop.states)
      reserve(state.value);
  }
  for (const Store &store : stores)
    reserve(store.tensor);
  return names;
}

SmallVector<Kernel, 0> kernelsOf(ProgramOp program) {
  SmallVector<Kernel, 0> kernels;
  DenseSet<Expr> huge;
  for (KernelOp op : program.getOps<KernelOp>()) {
    Kernel kernel{op.getSymName().str(), op.getLoc(), exprsOf(op.getParallel())};
    kernel.steps = op.getStepsAttr();
    for (LoopOp loop : op.getOps<LoopOp>()) {
      kernel.loops.push_back(
          {exprsOf(loop.getIndices()), {}, loop.getBeginAttr(), loop.getEndAttr(), loop.getLiveAttr()});
      for (StateOp state : loop.getOps<StateOp>())
        kernel.loops.back().states.push_back(
            {state.getState(), state.getReduction(), state.getTerm(), state.getRepairAttr()});
    }
    for (StoreOp store : op.getOps<StoreOp>())
      kernel.stores.push_back({store.getTensor(), exprsOf(store.getSubscripts()), store.getValue(),
                               exprsOf(store.getSerial()), store.getCarriedAttr(), store.getNextAttr()});
    if (!huge.empty())
      kernel.forEachExpr([&](Expr expr) {
        for (Expr read : readsOf(expr))
          if (huge.contains(read.tensor()))
            kernel.hugeInputs.push_back(read.tensor());
      });
    for (const Store &store : kernel.stores)
      if (llvm::any_of(factorsOf(store.value),
                       [&](const Factor &factor) { return mayBeHuge(factor, kernel); }))
        huge.insert(store.tensor);
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

void replaceBody(ProgramOp program, ArrayRef<Kernel> kernels) {
  Block &body = program.getRegion().front();
  body.clear();
  auto array = [&](ArrayRef<Expr> exprs) { return arrayOf(program.getContext(), exprs); };
  auto outer = OpBuilder::atBlockEnd(&body);
  for (const Kernel &kernel : kernels) {
    Location at = kernel.location;
    auto op = KernelOp::create(outer, at, kernel.name, array(kernel.parallel), kernel.steps);
    auto builder = OpBuilder::atBlockEnd(&op.getRegion().emplaceBlock());
    for (const Loop &loop : kernel.loops) {
      auto loopOp = LoopOp::create(builder, at, array(loop.indices), loop.begin, loop.end, loop.live);
      auto inner = OpBuilder::atBlockEnd(&loopOp.getRegion().emplaceBlock());
      for (const State &state : loop.states)
        StateOp::create(inner, at, state.value, state.reduction, state.term, state.repair);
    }
    for (const Store &store : kernel.stores)
      StoreOp::create(builder, at, store.tensor, array(store.subscripts), store.value, array(store.serial),
                      store.carried, store.next);
  }
}

void rewriteKernels(ProgramOp program, function_ref<void(Kernel &)> rule) {
  SmallVector<Kernel, 0> kernels = kernelsOf(program);
  llvm::for_each(kernels, rule);
  if (!kernels.empty())
    replaceBody(program, kernels);
}

Exprs statesOf(Expr expr) {
  llvm::SetVector<Expr, Exprs> states;
  if (expr.contains(Kind::State) || expr.contains(Kind::Previous))
    forEachNode(expr, [&](Expr node) {
      if (node.is(Kind::State) || node.is(Kind::Previous))
        states.insert(Expr::state(node.getContext(), node.label(), node.domain()));
    });
  return states.takeVector();
}

Variation::Variation(const Kernel &kernel) {
  for (const Loop &loop : kernel.loops)
    for (const State &state : loop.states)
      add(state, loop);
}

void Variation::add(const State &state, const Loop &loop) {
  llvm::SetVector<Expr, Exprs> indices;
  for (Expr part : {state.term, state.repair, loop.begin, loop.end})
    if (part)
      indices.insert_range(of(part));
  indices.set_subtract(loop.indices);
  ofState[state.value] = indices.takeVector();
}

Exprs Variation::of(Expr expr) const {
  llvm::SetVector<Expr, Exprs> indices(llvm::from_range, expr.freeIndices());
  for (Expr state : statesOf(expr))
    indices.insert_range(ofState.lookup(state));
  return indices.takeVector();
}

} // namespace nautilus::fusion

// A `nautilus.kernel` as a plain value, for the passes that rewrite it. Ops.td gives the meaning of each
// part.
#pragma once

#include "nautilus/Analysis/Definitions.h"

namespace nautilus::fusion {

struct State {
  Expr value; // of Kind::State
  Kind reduction;
  Expr term, repair;

  llvm::StringRef name() const { return value.label(); }
};

struct Loop {
  Exprs indices;
  llvm::SmallVector<State> states;
  Expr begin, end, live;

  /// Null if `value` is no state of this loop.
  const State *find(Expr value) const;
};

struct Store {
  Expr tensor;
  Exprs subscripts;
  Expr value;
  Exprs serial;
  Expr carried, next;
};

struct Kernel {
  std::string name;
  mlir::Location location;
  Exprs parallel;
  llvm::SmallVector<Loop, 2> loops;
  llvm::SmallVector<Store, 2> stores;
  /// The tensors that it reads and that an earlier kernel filled with unbounded exponentials.
  Exprs hugeInputs;
  Expr steps;

  const State *find(Expr value) const;
  /// Visits the expressions of the loops and then of the stores.
  void forEachExpr(llvm::function_ref<void(Expr)> visit) const;
  void rewriteExprs(llvm::function_ref<Expr(Expr)> rule);
  /// Drops the states that no store needs, and the loops that are then empty.
  void dropUnusedStates();
  /// Adds the names of its indices, states and tensors to the program's.
  Names names(ProgramOp program) const;
};

llvm::SmallVector<Kernel, 0> kernelsOf(ProgramOp program);
/// Makes these the whole of the program's body.
void replaceBody(ProgramOp program, llvm::ArrayRef<Kernel> kernels);
void rewriteKernels(ProgramOp program, llvm::function_ref<void(Kernel &)> rule);

inline Expr previousOf(Expr state) {
  return Expr::previous(state.getContext(), state.label(), state.domain());
}
/// The states that an expression reads, now or as Previous.
Exprs statesOf(Expr expr);

/// The indices that a kernel's expressions vary along, through the states that they read as well.
class Variation {
public:
  Variation() = default;
  explicit Variation(const Kernel &kernel);
  void add(const State &state, const Loop &loop);
  Exprs of(Expr expr) const;

private:
  llvm::DenseMap<Expr, Exprs> ofState;
};

} // namespace nautilus::fusion

// How the indices of definitions that share a kernel line up.
#pragma once

#include "nautilus/Analysis/Definitions.h"

namespace nautilus::fusion {

/// The reads that a definition makes, directly or through others, the nearest first and its own before them.
/// It stops at the tensors that `isOpaque` picks, and at a fixed count. Binders are named by their position,
/// so two definitions that reduce the same thing alike have a read in common.
Exprs footprintOf(const Definitions &definitions, Expr read,
                  llvm::function_ref<bool(Expr)> isOpaque = nullptr);

/// Definitions that one kernel stores. Any assignment of their indices to the kernel's gives right results;
/// this one makes what they have in common equal.
class Group {
public:
  explicit Group(const Definitions &definitions) : definitions(&definitions) {}

  /// The definition, read at indices of the kernel or at new ones. A subscript is an index, or
  /// `group * width + row`.
  Expr align(const Definition &definition) const;
  void add(Expr aligned);

  /// Each member as a Read, in the order that they were added.
  llvm::ArrayRef<Expr> members() const { return reads; }
  llvm::ArrayRef<Expr> indices() const { return all; }

private:
  const Definitions *definitions;
  Exprs reads, all;
};

/// The indices in a member's subscripts, in order; a split one gives its group and then its row.
Exprs indicesOf(Expr member);

/// Whether indices along which no state varies should be parallel all the same, as the tasks are few and
/// their loops are short beside their stores. The arguments are volumes.
bool isWorthSpreading(double parallel, double serial, double loop, ProgramOp program);

/// Whether a tensor is much larger than the program's inputs and results together.
bool isLargeIntermediate(Expr tensor, ProgramOp program);

} // namespace nautilus::fusion

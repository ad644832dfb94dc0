// A program's `nautilus.define`s as plain values, for the passes that rewrite them.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include "llvm/ADT/StringSet.h"

#include <deque>

namespace nautilus::fusion {

using Exprs = llvm::SmallVector<Expr>;

/// Hands out names that differ from all that it has seen.
class Names {
public:
  void reserve(llvm::StringRef name) { taken.insert(name); }
  /// The hint itself if it is free, and otherwise the hint with a number.
  std::string fresh(const llvm::Twine &hint);

private:
  llvm::StringSet<> taken;
  llvm::StringMap<int> lastNumber;
};

/// The names of a program's sizes, parameters and results.
Names interfaceNamesOf(ProgramOp program);

struct Definition {
  Expr tensor;
  Exprs indices;
  Expr value;
  mlir::Location location;
  /// Ops.td gives the meaning of these.
  bool isPinned = false;
  Expr along, target, alias;
  Exprs subscripts;
  Expr next;

  llvm::StringRef name() const { return tensor.label(); }
  Expr read() const { return Expr::read(tensor, indices); }
  /// The Reads in all its expressions.
  Exprs reads() const;
  /// The value at other subscripts, which are taken to be in range.
  Expr at(llvm::ArrayRef<Expr> subscripts) const { return substitute(value, indices, subscripts); }
};

/// Definitions in order: each reads only those before it. A reference to one stays valid as more are added.
class Definitions {
public:
  explicit Definitions(ProgramOp program);

  const std::deque<Definition> &all() const { return list; }
  /// Null for a parameter, and for what is pinned: to its readers that is only memory.
  const Definition *find(Expr tensor) const { return byTensor.lookup(tensor); }
  const Definition *findRead(Expr expr) const { return expr.is(Kind::Read) ? find(expr.tensor()) : nullptr; }
  bool isResult(Expr tensor) const { return results.contains(tensor); }

  /// Gives each definition a new value, in order, and then replaces the program's. Those that no result needs
  /// are dropped. `rule` may call `define`, and finds the new values of earlier definitions.
  void rewrite(llvm::function_ref<Expr(const Definition &)> rule);
  /// Adds a definition before the one that is being rewritten, and returns a read of it at `indices`.
  Expr define(const llvm::Twine &hint, llvm::ArrayRef<Expr> indices, Expr value, mlir::Location location);

  /// The same for a recurrence. `step` and `next` get a read of what the step before left: its `next` if it
  /// has one, and otherwise its value.
  Expr defineRecurrence(const llvm::Twine &hint, llvm::ArrayRef<Expr> indices, Expr along, Domain domain,
                        mlir::Location location, llvm::function_ref<Expr(Expr)> step,
                        llvm::function_ref<Expr(Expr)> next = nullptr);

  /// Whether a tensor depends on the earlier steps of a recurrence, and so exists only inside its kernel.
  bool isRecurring(Expr tensor) const { return recurring.contains(tensor); }

private:
  void append(Definition definition);

  ProgramOp program;
  Element real;
  std::deque<Definition> list;
  llvm::DenseMap<Expr, const Definition *> byTensor;
  llvm::DenseSet<Expr> results, recurring;
  Names names;
};

/// Makes the program's body of those definitions that its results need.
void setDefinitions(ProgramOp program, const std::deque<Definition> &definitions);

/// The type that holds any value of a domain, in a program whose real arithmetic is `real`.
Element widestElement(Domain domain, Element real);

/// The distinct Reads in an expression, those in subscripts included.
Exprs readsOf(Expr expr);

/// The free indices of `expr`, in the order of `preferred` and then by name.
Exprs freeIndicesInOrder(Expr expr, llvm::ArrayRef<Expr> preferred);

inline bool dependsOnAny(Expr expr, llvm::ArrayRef<Expr> indices) {
  return llvm::any_of(indices, [&](Expr index) { return expr.dependsOn(index); });
}

/// The number of points of some indices, at the typical sizes.
double typicalVolume(llvm::ArrayRef<Expr> indices, ProgramOp program);
double typicalBytes(Expr tensor, ProgramOp program);

/// Whether the indices have a point at all.
Expr hasPoints(llvm::ArrayRef<Expr> indices, ProgramOp program);

} // namespace nautilus::fusion

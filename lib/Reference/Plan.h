// Definitions, flattened into tables that each take one nest of loops.
//
//   o[i, d] = sum[j](exp(s[i, j] - max[j](s[i, j])) * v[j, d])
//
// becomes three, so that nothing is computed again for an index that it does not read:
//
//   #0[i] = max[j](s[i, j]);   #1[i, j] = exp(s[i, j] - #0[i]);   o[i, d] = sum[j](#1[i, j] * v[j, d])
#pragma once

#include "nautilus/Reference/Reference.h"

namespace nautilus::reference {

class Plan;

/// tensor[indices] = reduction[binders](body), where the body has no reduction.
struct Table {
  Expr tensor;
  llvm::SmallVector<Expr> indices, binders;
  /// A Cumsum has no binders, and runs along the last index.
  std::optional<Kind> reduction;
  Expr body;
  /// The tensors that nothing reads afterwards.
  llvm::SmallVector<Expr> lastUses;

  /// Of an update, whose body is `tensor[a, b] == value`, with a table in place of each of those.
  bool isUpdate = false;
  /// Of a recurrence: the plan of `slice`, which is one step of it along the dimension `along`.
  std::shared_ptr<const Plan> step;
  Expr slice;
  size_t along = 0;
};

/// A bound or dimension; a negative one is 0.
int64_t extentOf(Expr size, mlir::DictionaryAttr sizes);
std::vector<int64_t> shapeOf(Expr tensor, mlir::DictionaryAttr sizes);
/// As a double, which cannot overflow.
double elementsOf(Expr tensor, mlir::DictionaryAttr sizes);

class Plan {
public:
  explicit Plan(mlir::DictionaryAttr sizes) : sizes(sizes) {}

  void define(Expr tensor, llvm::ArrayRef<Expr> indices, Expr value);
  void update(Expr tensor, llvm::ArrayRef<Expr> indices, llvm::ArrayRef<Expr> subscripts, Expr value);
  void recur(Expr tensor, llvm::ArrayRef<Expr> indices, Expr along, Expr value);
  /// Defines a new scalar.
  Expr defineScalar(Expr value);
  /// Ends the plan, whose results are `kept`.
  void finish(llvm::ArrayRef<Expr> kept);

  /// Inputs excluded.
  Work work() const;
  /// Returns the results. The inputs are by name.
  llvm::DenseMap<Expr, Array> run(const Inputs &inputs) const;
  /// The elements that a run's updates wrote twice, with different values.
  mutable int64_t collisions = 0;

private:
  using Find = llvm::function_ref<const Array &(Expr)>;
  llvm::DenseMap<Expr, Array> runOver(Find outside) const;
  // Effects.cpp
  Array scatter(const Table &table, Find find) const;
  Array walk(const Table &table, Find find) const;

  /// The same value, reading tables in place of reductions and of what is constant along some of `loops`.
  Expr flatten(Expr expr, size_t loops);
  Expr tabulate(Expr expr);
  Table tableOf(Expr value, llvm::ArrayRef<Expr> indices);
  Expr newTensor(Domain domain, llvm::ArrayRef<Expr> indices);

  mlir::DictionaryAttr sizes;
  std::vector<Table> tables;
  llvm::DenseMap<Expr, Expr> tabulated, flattened;
  unsigned temporaries = 0;
};

/// Fills one table. `find` gives each tensor that it reads.
Array fill(const Table &table, mlir::DictionaryAttr sizes, llvm::function_ref<const Array &(Expr)> find);

} // namespace nautilus::reference

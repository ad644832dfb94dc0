// What the choice of tiles needs to know of a `nautilus.kernel`.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace nautilus {

using IndexSet = llvm::SmallSetVector<Expr, 8>;

struct KernelShape {
  /// A sum of two factors, each with an index that the other lacks.
  struct Product {
    Expr factors[2];
    IndexSet contracted;
    /// The loops and reductions around it, its own among them.
    IndexSet repeats;
    /// Its result is not a state, so other work follows on each trip.
    bool isNested = false;
  };

  explicit KernelShape(KernelOp kernel);
  /// With those along which its states vary.
  IndexSet indicesOf(Expr expr) const;

  llvm::SmallVector<Expr> parallel;
  /// Every index, with the length that it typically runs through.
  llvm::MapVector<Expr, int64_t> lengths;
  /// Indices of loops that are split or skip masked tiles, whose ends fall on powers of two.
  IndexSet trimmed;
  /// Indices that have no tiles: that of a recurrence, and those that number the pieces of a split loop, of
  /// which a tile would visit them all.
  IndexSet pieces;
  bool isRecurrence = false;
  /// The parallel indices that masks depend on.
  IndexSet uneven;
  /// For each index, how much memory is walked along it as the last subscript.
  llvm::DenseMap<Expr, double> contiguity;
  /// The indices of the last subscripts of those stores that have every parallel index.
  IndexSet storedAlong;
  llvm::SmallVector<Product> products;
  /// The terms, repairs and stored values.
  llvm::SmallVector<Expr> roots;
  /// The index sets of all values, and those of the stores alone.
  llvm::SmallVector<IndexSet> meetings, stores;

private:
  void noteIndex(Expr index);
  void noteAccess(llvm::ArrayRef<Expr> subscripts);
  void noteProduct(Expr term, llvm::ArrayRef<Expr> binders, const IndexSet &around, bool isNested);
  void visit(Expr expr, const IndexSet &around);

  ProgramOp program;
  llvm::DenseMap<llvm::StringRef, IndexSet> stateIndices;
  llvm::DenseSet<Expr> visited;
};

} // namespace nautilus

#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

#include "llvm/ADT/MapVector.h"

namespace nautilus {

/// An integer expression as `constant + sum of coefficient * atom`, modulo 2^64. An atom is whatever is no
/// sum or multiple: an index, a size, a read, a quotient.
struct LinearForm {
  /// In order of first occurrence; no coefficient is 0.
  llvm::SmallMapVector<Expr, int64_t, 4> terms;
  int64_t constant = 0;

  int64_t coefficientOf(Expr atom) const { return terms.lookup(atom); }
  /// Adds `factor * other`.
  void add(const LinearForm &other, int64_t factor = 1);
  void add(Expr atom, int64_t coefficient);
  Expr toExpr(mlir::MLIRContext *context) const;
};

LinearForm linearFormOf(Expr integer);

/// `expr` as `stride * index + rest`, where `rest` does not depend on the index.
struct Affine {
  int64_t stride;
  Expr rest;
};
std::optional<Affine> affineIn(Expr expr, Expr index);

} // namespace nautilus

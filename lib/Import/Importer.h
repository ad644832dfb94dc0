// Turns one function into a spec. A tensor is a function of its subscripts, so a reshape, slice or broadcast
// is arithmetic on those, and only an op that computes becomes a definition.
#pragma once

#include "Upstream.h"

#include "nautilus/Analysis/Definitions.h"
#include "nautilus/Analysis/Simplify.h"

namespace nautilus::import {

using fusion::Exprs;

/// An op that has no counterpart in the language.
struct Refusal {
  mlir::Location location;
  std::string message;
};

[[noreturn]] void refuse(mlir::Operation *op, const llvm::Twine &why = "");

/// A scalar is one with no dimensions. `at` throws a Refusal for a result that could not be imported, which
/// therefore matters only if it is used.
struct Tensor {
  Exprs shape;
  std::function<Expr(llvm::ArrayRef<Expr>)> at;
};

class Importer {
public:
  /// `known` replaces the sizes that an earlier attempt found equal to something else.
  Importer(mlir::Operation *function, llvm::DenseMap<Expr, Expr> &known);

  /// Null if it added to `known`, and so must run again. Throws a Refusal.
  mlir::OwningOpRef<SpecOp> run();

private:
  // Function.cpp
  void declareParameters();
  /// Gives the terminator's operands.
  llvm::SmallVector<Tensor> importBlock(mlir::Block &block);
  void importOp(mlir::Operation *op);
  void importCall(mlir::Operation *op);
  void importBranches(mlir::Operation *op);
  void requireEqual(Expr a, Expr b);
  Exprs freshIndices(llvm::ArrayRef<Expr> shape, llvm::StringRef stem = "i");
  Tensor define(llvm::StringRef name, llvm::ArrayRef<Expr> indices, Expr value, Element element,
                mlir::Location location);
  Element elementOfValue(mlir::Value value) const;
  Expr integer(int64_t value) const { return Expr::integer(context, value); }
  Tensor tensor(mlir::Value value) const { return values.at(value); }
  Expr scalar(mlir::Value value) const { return tensor(value).at({}); }
  void setScalar(mlir::Value value, Expr expr) {
    values[value] = {{}, [=](llvm::ArrayRef<Expr>) { return expr; }};
  }

  // Scalars.cpp. These give null for another op.
  Expr constantOf(mlir::Attribute attribute, mlir::Operation *op) const;
  Expr applyScalarOp(mlir::Operation *op, llvm::ArrayRef<Expr> operands) const;
  Expr applyAffine(mlir::AffineExpr expr, llvm::ArrayRef<Expr> dimensions,
                   llvm::ArrayRef<Expr> symbols = {}) const;

  // Views.cpp
  std::optional<Tensor> importView(mlir::Operation *op);
  Tensor importConstant(mlir::Operation *op) const;
  Tensor importSlice(mlir::Operation *op);
  Tensor importRegion(mlir::Operation *op, const Exprs &shape);
  Exprs mixedValues(mlir::Operation *op, llvm::StringRef attribute, size_t &nextOperand) const;

  // Structured.cpp
  void importStructured(mlir::Operation *op, const Structure &structure);
  Expr reduceResult(mlir::Operation *op, unsigned result, Expr initial, llvm::ArrayRef<Expr> binders);
  void importSoftmax(mlir::Operation *op);

  mlir::Operation *function;
  mlir::MLIRContext *context;
  llvm::DenseMap<Expr, Expr> &known;
  bool hasLearnt = false;
  unsigned callDepth = 0, branchDepth = 0, operations = 0;
  Element real = Element::F32;
  fusion::Names names;
  Exprs parameters, loopIndices;
  mlir::NamedAttrList sizes;
  llvm::SmallVector<fusion::Definition> definitions;
  llvm::DenseMap<mlir::Value, Tensor> values;
};

/// `max(a, b)` or `min(a, b)`, where a NaN gives way to the other.
Expr ignoringNan(Kind kind, Expr a, Expr b);
/// An integer brought into a type's range, modulo its width.
Expr wrapped(Expr value, mlir::Type type);

} // namespace nautilus::import

// Gives the names of a parsed spec their meaning. Each rule returns null once it has reported an error.
#pragma once

#include "Syntax.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/MapVector.h"

namespace nautilus::syntax {

using llvm::ArrayRef, llvm::LogicalResult, llvm::SmallVector, llvm::SmallVectorImpl, llvm::StringRef;
using mlir::AsmParser, mlir::InFlightDiagnostic, mlir::Location, mlir::MLIRContext, mlir::OperationState;

inline constexpr StringRef kReductions[] = {"sum",    "prod",   "max",  "min",       "any",    "all",
                                            "argmax", "argmin", "mean", "logsumexp", "cumsum", "softmax"};

std::string shapeOf(Expr tensor);

/// A place where an index is a whole subscript.
struct Use {
  Expr tensor;
  size_t dimension;
  Token token;

  Expr extent() const { return tensor.shape()[dimension]; }
};

class Resolver {
public:
  Resolver(const Spec &spec, AsmParser &diagnostics)
      : spec(spec), diagnostics(diagnostics), builder(diagnostics.getContext()) {}

  LogicalResult run(OperationState &state);

private:
  struct Meaning {
    /// A Size, Tensor or Index. An index has none until its bound is known.
    Expr expr;
    Token declaration;
  };

  MLIRContext *context() const { return builder.getContext(); }
  Location locate(const Token &token) { return diagnostics.getEncodedSourceLoc(token.where()); }
  InFlightDiagnostic error(const Token &token) { return mlir::emitError(locate(token)); }
  static Expr refuse(const InFlightDiagnostic &) { return {}; }

  const Meaning *find(StringRef name) const;
  Expr findTensor(StringRef name) const;
  static StringRef describe(const Meaning &meaning);
  LogicalResult declare(const Token &name, Expr expr);
  Expr undefined(const Token &name, StringRef remedy = "");
  LogicalResult checkRank(const Token &name, size_t rank);

  LogicalResult declareParameter(const Parameter &parameter);
  LogicalResult define(const Line &line);
  LogicalResult update(const Line &line);
  /// Its type must be known before its value is, so it is that of a cast around the whole, or else real.
  LogicalResult recur(const Line &line);
  /// `y[i] = x[i] // 2` is valid, but hardly what was meant.
  void warnOfComments(const Line &line);
  LogicalResult addOutput(const Token &name);

  /// Brings indices into scope. Those of an example line range over its `parameter`.
  LogicalResult bind(ArrayRef<Binder> binders, const Node &body, Expr parameter,
                     SmallVectorImpl<Expr> &indices);
  void unbind(ArrayRef<Binder> binders);
  /// Fails at a read that is wrong in itself, since that is the likely cause of a missing range.
  LogicalResult collectUses(StringRef index, const Node &node, SmallVectorImpl<Use> &uses);
  Expr inferBound(const Token &index, const Node &body);
  Expr sizeExpression(const Node &node);

  Expr expression(const Node &node);
  Expr resolve(const Node &node);
  LogicalResult resolveOperands(const Node &node, SmallVectorImpl<Expr> &operands);
  Expr number(const Token &token, bool isNegative);
  Expr name(const Token &token);
  InFlightDiagnostic wrongRank(const Token &name, Expr tensor, size_t count);
  bool isReadable(const Token &name, Expr tensor);
  Expr tensorOf(const Node &read);
  Expr read(const Node &node);
  /// Or 0, after an error, if there is no such function.
  unsigned arityOfCall(const Node &node);
  Expr call(const Node &node);
  bool holdsOffsets(Expr tensor, const Token &name);
  Expr segment(const Node &node);
  /// Where each index is in its segment. It leaves `inside` null if none has one.
  LogicalResult resolveSegments(ArrayRef<Binder> binders, ArrayRef<Expr> indices, Expr &inside);
  Expr reduction(const Node &node);
  Expr scan(const Node &node);
  Expr prefix(const Node &node);
  /// One operator, or the conjunction of a chain of comparisons.
  Expr infixes(const Node &node, ArrayRef<Token> links);

  const Spec &spec;
  AsmParser &diagnostics;
  mlir::OpBuilder builder;
  llvm::MapVector<StringRef, Meaning> scope;
  mlir::NamedAttrList staticSizes, dynamicSizes;
  SmallVector<Expr> parameters, outputs;
  mlir::DenseSet<Expr> updated;
  Element real = Element::F32;
  const Line *current = nullptr;
  size_t indicesInScope = 0;
  /// In a bound or a dimension, a new name is a size, unless it is one of the indices being bound.
  bool declaresSizes = false;
  ArrayRef<Binder> siblings;
};

} // namespace nautilus::syntax

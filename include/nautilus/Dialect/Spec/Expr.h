// Scalar expressions over named indices.
//
// An expression is a uniqued attribute: equal expressions are one pointer, and a rewrite builds a new one.
// It needs no symbol table, since an index carries its bound and a tensor its type and shape.
#pragma once

#include "nautilus/Module/Element.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

namespace nautilus {

/// What arithmetic an expression takes part in. An operand of a lower domain is promoted implicitly.
enum class Domain : uint8_t { Bool, Int, Real };

// clang-format off
enum class Kind : uint8_t {
  Bool, Int, Real, // constants
  Size,            // label()
  Index,           // label(); runs from 0 to bound()
  Tensor,          // label(), element(), shape(); only ever the first operand of a Read
  Read,            // tensor()[subscripts()...]; 0 outside the tensor
  State, Previous, // the value of a loop's state label() after and before the current trip

  // Element-wise. `a > b` is Less(b, a). ExactDiv is a quotient that must be correctly rounded.
  Add, Sub, Mul, Div, ExactDiv, FloorDiv, Mod, Pow, Min, Max, Neg, Abs, Fma,
  Less, LessEqual, Equal, And, Or, Not, Where,
  Exp, Exp2, Expm1, Log, Log2, Log1p, Sqrt, Rsqrt, Sin, Cos, Tanh, Erf, Floor, Ceil, Round,
  Cast,  // to element()
  Exact, // no cast below it may be moved or dropped

  // Reductions of body() over binders(), which may shadow indices that are in scope.
  Sum, Prod, MaxOf, MinOf, Any, All, Argmax, Argmin,
  Cumsum, // the sum of body() while its one binder is at most upTo()
};
// clang-format on

constexpr bool isElementwise(Kind kind) { return kind >= Kind::Add && kind <= Kind::Exact; }
constexpr bool isReduction(Kind kind) { return kind >= Kind::Sum; }

/// A kind's name in printed IR: "add", "exp2", "max_of".
llvm::StringRef nameOf(Kind kind);
std::optional<Kind> kindNamed(llvm::StringRef name);

Domain domainOf(Element element);
/// Integers are signless, but for ui8.
mlir::Type typeOf(Element element, mlir::MLIRContext *context);
std::optional<Element> elementOf(mlir::Type type);

namespace detail {
struct ExprStorage;
}

class Expr : public mlir::Attribute::AttrBase<Expr, mlir::Attribute, detail::ExprStorage> {
public:
  using Base::Base;
  static constexpr llvm::StringLiteral name = "nautilus.expr";

  static Expr boolean(mlir::MLIRContext *context, bool value);
  static Expr integer(mlir::MLIRContext *context, int64_t value);
  static Expr real(mlir::MLIRContext *context, double value);
  static Expr size(mlir::MLIRContext *context, llvm::StringRef name);
  static Expr index(llvm::StringRef name, Expr bound);
  static Expr tensor(mlir::MLIRContext *context, llvm::StringRef name, Element element,
                     llvm::ArrayRef<Expr> shape);
  static Expr read(Expr tensor, llvm::ArrayRef<Expr> subscripts);
  static Expr state(mlir::MLIRContext *context, llvm::StringRef name, Domain domain);
  static Expr previous(mlir::MLIRContext *context, llvm::StringRef name, Domain domain);
  /// An element-wise function other than a cast. Nothing is folded.
  static Expr apply(Kind kind, llvm::ArrayRef<Expr> operands);
  static Expr cast(Element element, Expr operand);
  static Expr reduce(Kind kind, llvm::ArrayRef<Expr> binders, Expr body);
  static Expr cumsum(Expr binder, Expr body, Expr upTo);

  /// The same node over other operands.
  Expr with(llvm::ArrayRef<Expr> operands) const;

  Kind kind() const;
  bool is(Kind other) const { return kind() == other; }
  Domain domain() const;
  /// Index: its bound. Tensor: its shape. Read: the tensor, then subscripts. Reduction: the body, then
  /// binders. Cumsum: the body, the binder, the limit.
  llvm::ArrayRef<Expr> operands() const;
  Expr operand(size_t position) const { return operands()[position]; }

  /// The name of a Size, Index, Tensor, State or Previous.
  llvm::StringRef label() const;
  /// Of a Tensor, a Read or a Cast.
  Element element() const;
  bool isConstant() const { return kind() <= Kind::Real; }
  /// The value of an Int or Bool constant.
  std::optional<int64_t> asInteger() const;
  /// The value of any constant.
  std::optional<double> asReal() const;

  Expr bound() const { return operand(0); }
  llvm::ArrayRef<Expr> shape() const { return operands(); }
  Expr tensor() const { return operand(0); }
  llvm::ArrayRef<Expr> subscripts() const { return operands().drop_front(); }
  Expr body() const { return operand(0); }
  llvm::ArrayRef<Expr> binders() const { return operands().drop_front().drop_back(is(Kind::Cumsum)); }
  Expr upTo() const { return operand(2); }

  /// The indices that no reduction inside binds, sorted by name. A State has none here: see its loop.
  llvm::ArrayRef<Expr> freeIndices() const;
  bool dependsOn(Expr index) const { return llvm::is_contained(freeIndices(), index); }
  /// Whether a node of this kind occurs, the expression itself included. Constant time.
  bool contains(Kind kind) const;
  /// The number of nodes when written out as a tree; it saturates.
  uint32_t treeSize() const;
  uint32_t depth() const;
};

/// Calls `visit` once on each distinct node, operands first.
void forEachNode(Expr root, llvm::function_ref<void(Expr)> visit);

/// Rebuilds `root` from the leaves up; `rule` gets each distinct node over its new operands.
Expr rewriteNodes(Expr root, llvm::function_ref<Expr(Expr)> rule);

/// Replaces free indices all at once, renaming the binders that would capture a replacement.
Expr substitute(Expr root, llvm::ArrayRef<Expr> indices, llvm::ArrayRef<Expr> replacements);

/// The value of an integer expression of sizes, or nothing if it reads anything else.
std::optional<int64_t> evaluateSizes(Expr expr, mlir::DictionaryAttr sizes);

/// The expression in the notation of the language, for messages.
std::string toString(Expr expr);

} // namespace nautilus

MLIR_DECLARE_EXPLICIT_TYPE_ID(nautilus::Expr)

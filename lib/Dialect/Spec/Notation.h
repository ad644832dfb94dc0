// The infix notation that specs, attributes and messages share.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus {

/// From the loosest to the tightest.
enum class Precedence : uint8_t { Or, And, Not, Comparison, Sum, Product, Sign, Power, Atom };

struct Infix {
  llvm::StringRef spelling;
  Kind kind;
  Precedence precedence;
  /// `a > b` is Less(b, a).
  bool swapsOperands = false;

  /// The loosest operators that each operand may have without parentheses.
  Precedence left() const;
  Precedence right() const;
};

std::optional<Infix> infixNamed(llvm::StringRef spelling);
std::optional<Infix> infixOf(Kind kind);

/// Of an element-wise kind.
unsigned arityOf(Kind kind);
/// As the language spells a function or reduction: "max" for MaxOf too.
llvm::StringRef spellingOf(Kind kind);
std::optional<Kind> reductionNamed(llvm::StringRef spelling);

/// Prints expressions as messages show them. The other forms override what they spell differently.
class NotationPrinter {
public:
  explicit NotationPrinter(llvm::raw_ostream &os) : os(os) {}
  virtual ~NotationPrinter() = default;

  /// In parentheses if its operator is looser than `loosest`.
  virtual void print(Expr expr, Precedence loosest);
  void printList(llvm::ArrayRef<Expr> exprs, llvm::StringRef open, llvm::StringRef close);

protected:
  virtual void printLeaf(Expr leaf);
  virtual void printRead(Expr read);
  virtual void printReduction(Expr reduction);
  virtual llvm::StringRef spell(const Infix &infix) { return infix.spelling; }

  llvm::raw_ostream &os;

private:
  void printBare(Expr expr);
};

} // namespace nautilus

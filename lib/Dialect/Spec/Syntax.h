// The spec language as it is written: tokens and a tree, before any name has a meaning.
//
// The language has its own lexer, since MLIR's splits `1e-5` and `<=`, and stops at `!=` or `%` before a
// parser could say what to write in their place.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

#include <vector>

namespace nautilus::syntax {

struct Token {
  enum Type : uint8_t { Name, Integer, Real, Symbol, Invalid, End };
  Type type = End;
  /// Points into the source.
  llvm::StringRef text;
  /// The text of a comment that follows on the same line, with its `//`.
  llvm::StringRef comment;

  llvm::SMLoc where() const { return llvm::SMLoc::getFromPointer(text.data()); }
};

/// The tokens up to the first `}`, invalid token or NUL, and then an End.
std::vector<Token> tokenize(const char *source);
/// What to write in place of an Invalid token.
std::string adviceFor(const Token &invalid);

bool isReserved(llvm::StringRef word);
/// Whether it can name a size, tensor or index.
bool isName(llvm::StringRef word);

struct Binder;

struct Node {
  enum Form : uint8_t {
    Number,
    Name,
    Subscript, // token[operands]
    Call,      // token(operands)
    Reduction, // token[binders](operand)
    Operator,  // prefix or infix
    Chain,     // comparisons: `links` stand between the operands
  };
  Form form = Number;
  Token token;
  std::vector<Node> operands;
  std::vector<Binder> binders;
  std::vector<Token> links;
  unsigned depth = 1;
};

struct Binder {
  Token name;
  std::optional<Node> bound;
  /// `j in offsets[b]`
  std::optional<Node> within;
};

struct Parameter {
  Token name;
  Element element;
  std::vector<Node> shape;
};

struct Size {
  Token name;
  bool isDynamic;
  std::optional<int64_t> value;
};

struct Line {
  bool isExample = false;
  Token name;
  std::vector<Binder> indices;
  /// Of an update: the element that it writes.
  std::optional<Node> target;
  /// Of a recurrence.
  std::optional<Token> along;
  Node value;
  /// The comments that directly follow a value.
  std::vector<llvm::StringRef> comments;
};

struct Spec {
  std::vector<Parameter> parameters;
  std::vector<Size> sizes;
  std::vector<Line> lines;
  std::vector<Token> results;
  /// Just past the closing brace.
  const char *end = nullptr;
};

/// Reads from the parameter list, where `diagnostics` stands, to the closing brace. It does not advance it.
std::optional<Spec> parse(mlir::AsmParser &diagnostics);

/// Resolves names, infers ranges and expands shorthand, to give a SpecOp its attributes and body.
mlir::LogicalResult resolve(const Spec &spec, mlir::AsmParser &diagnostics, mlir::OperationState &state);

/// "; did you mean 'x'?", or nothing.
std::string suggestion(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> candidates);

} // namespace nautilus::syntax

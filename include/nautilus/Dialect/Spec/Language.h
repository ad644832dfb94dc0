// Rules of the spec language that its parser, its verifier and the builders of specs share.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

namespace nautilus {

/// Limits on a spec, far above real use. They bound every pass's recursion and memory.
inline constexpr unsigned kMostNesting = 200;        // brackets, prefix operators and powers
inline constexpr unsigned kMostDepth = 1000;         // operations on one path of an expression
inline constexpr unsigned kMostOperations = 1 << 20; // of one definition, with its shorthand written out
inline constexpr unsigned kMostRank = 16;
inline constexpr unsigned kMostIndicesInScope = 32;
inline constexpr unsigned kMostParameters = 1024;
inline constexpr unsigned kMostDefinitions = 10000;

/// The type of a definition: that of its outermost cast, or else `real`, i64 or i1.
Element elementOfDefinition(Expr value, Element real);

/// Whether it may be a bound or a dimension: integer arithmetic on sizes and constants.
bool isSizeExpression(Expr expr);

/// Whether two expressions of sizes are equal as polynomials, such as `M * P` and `P * M`.
bool isSameSize(Expr a, Expr b);

/// A call of `sigmoid`, `relu`, `silu`, `gelu` or `softplus`, or with indices, of `mean`, `logsumexp` or
/// `softmax`.
struct Shorthand {
  llvm::StringRef name;
  llvm::SmallVector<Expr, 1> indices;
  Expr operand;
};

Expr expand(const Shorthand &shorthand);

/// The shorthand that expands to exactly this. It serves printing; no pass may ask.
std::optional<Shorthand> abbreviate(Expr longhand);

} // namespace nautilus

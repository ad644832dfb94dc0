#include "StrayReads.h"

using namespace mlir;

namespace nautilus::reference {

/// Null stands for false, or for 0.
static Expr join(Kind kind, Expr a, Expr b) { return a && b ? Expr::apply(kind, {a, b}) : a ? a : b; }

static Expr isOutside(Expr read) {
  Expr outside;
  for (auto [subscript, extent] : llvm::zip(read.subscripts(), read.tensor().shape())) {
    if (!subscript.contains(Kind::Read))
      continue;
    outside =
        join(Kind::Or, outside, Expr::apply(Kind::Less, {subscript, Expr::integer(read.getContext(), 0)}));
    outside = join(Kind::Or, outside, Expr::apply(Kind::LessEqual, {extent, subscript}));
  }
  return outside;
}

/// The condition under which evaluating `root` gets to `read`.
static Expr isReached(Expr root, Expr read) {
  Expr always = Expr::boolean(read.getContext(), true);
  DenseMap<Expr, Expr> reached = {{read, always}};
  forEachNode(root, [&](Expr node) {
    Expr condition = reached.lookup(node);
    for (auto [position, operand] : llvm::enumerate(node.operands())) {
      Expr below = reached.lookup(operand);
      if (below && node.is(Kind::Where) && position > 0)
        below = Expr::apply(
            Kind::And, {below, position == 1 ? node.operand(0) : Expr::apply(Kind::Not, node.operand(0))});
      condition = below == always || below == condition ? below : join(Kind::Or, condition, below);
    }
    reached[node] = condition;
  });
  Expr condition = reached.lookup(root);
  auto others =
      llvm::filter_to_vector(condition.freeIndices(), [&](Expr index) { return !read.dependsOn(index); });
  return others.empty() ? condition : Expr::reduce(Kind::Any, others, condition);
}

Expr countStrayReads(Expr value) {
  Expr total;
  forEachNode(value, [&](Expr node) {
    Expr outside = node.is(Kind::Read) ? isOutside(node) : Expr();
    if (!outside)
      return;
    Expr stray = Expr::apply(Kind::And, {outside, isReached(value, node)});
    total = join(Kind::Add, total,
                 node.freeIndices().empty() ? stray : Expr::reduce(Kind::Sum, node.freeIndices(), stray));
  });
  return total;
}

} // namespace nautilus::reference

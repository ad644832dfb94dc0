// Walks over expressions. Each visits a shared node once, so its cost follows the graph and not the tree.
#include "nautilus/Dialect/Spec/Expr.h"

#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace nautilus {

void forEachNode(Expr root, function_ref<void(Expr)> visit) {
  DenseSet<Expr> seen;
  auto walk = [&](auto &self, Expr node) -> void {
    if (!seen.insert(node).second)
      return;
    for (Expr operand : node.operands())
      self(self, operand);
    visit(node);
  };
  walk(walk, root);
}

Expr rewriteNodes(Expr root, function_ref<Expr(Expr)> rule) {
  DenseMap<Expr, Expr> rewritten;
  forEachNode(root, [&](Expr node) {
    auto operands = llvm::map_to_vector(node.operands(), [&](Expr operand) { return rewritten.at(operand); });
    rewritten[node] = rule(node.with(operands));
  });
  return rewritten.at(root);
}

namespace {

class Substitution {
public:
  void bind(Expr index, Expr replacement) { done[index] = replacements[index] = replacement; }

  Expr apply(Expr node) {
    if (llvm::none_of(node.freeIndices(), [&](Expr index) { return replacements.contains(index); }))
      return node;
    if (Expr known = done.lookup(node))
      return known;
    Expr result = isReduction(node.kind())
                      ? applyUnderBinders(node)
                      : node.with(llvm::map_to_vector(node.operands(), [&](Expr e) { return apply(e); }));
    return done[node] = result;
  }

private:
  Expr applyUnderBinders(Expr node) {
    Substitution inner;
    llvm::SmallDenseSet<StringRef> visible;
    for (Expr index : node.body().freeIndices()) {
      if (llvm::is_contained(node.binders(), index))
        continue;
      Expr replacement = replacements.lookup_or(index, index);
      if (replacement != index)
        inner.bind(index, replacement);
      for (Expr free : replacement.freeIndices())
        visible.insert(free.label());
    }
    SmallVector<Expr> operands(node.operands());
    for (Expr &binder : MutableArrayRef<Expr>(operands).slice(1, node.binders().size())) {
      if (!visible.contains(binder.label()))
        continue;
      auto isTaken = [&](StringRef name) {
        return visible.contains(name) ||
               llvm::any_of(node.binders(), [&](Expr b) { return b.label() == name; });
      };
      std::string name = binder.label().str();
      while (isTaken(name))
        name += '_';
      Expr renamed = Expr::index(name, binder.bound());
      visible.insert(renamed.label());
      inner.bind(binder, renamed);
      binder = renamed;
    }
    operands[0] = inner.apply(node.body());
    if (node.is(Kind::Cumsum))
      operands[2] = apply(node.upTo());
    return node.with(operands);
  }

  DenseMap<Expr, Expr> replacements, done;
};

} // namespace

Expr substitute(Expr root, ArrayRef<Expr> indices, ArrayRef<Expr> replacements) {
  Substitution substitution;
  for (auto [index, replacement] : llvm::zip_equal(indices, replacements))
    if (index != replacement)
      substitution.bind(index, replacement);
  return substitution.apply(root);
}

std::optional<int64_t> evaluateSizes(Expr expr, DictionaryAttr sizes) {
  if (expr.is(Kind::Size)) {
    auto value = sizes ? sizes.getAs<IntegerAttr>(expr.label()) : IntegerAttr();
    return value ? std::optional(value.getInt()) : std::nullopt;
  }
  if (!isElementwise(expr.kind()) || expr.domain() == Domain::Real)
    return expr.asInteger();
  SmallVector<int64_t, 3> x;
  for (Expr operand : expr.operands()) {
    std::optional<int64_t> value = evaluateSizes(operand, sizes);
    if (!value)
      return std::nullopt;
    x.push_back(*value);
  }
  // Unsigned arithmetic wraps, as the language's does.
  uint64_t a = x.front(), b = x.back();
  auto quotient = [&]() -> uint64_t { return x[1] == -1 ? -a : llvm::divideFloorSigned(x[0], x[1]); };
  switch (expr.kind()) {
  case Kind::Add:
    return a + b;
  case Kind::Sub:
    return a - b;
  case Kind::Mul:
    return a * b;
  case Kind::FloorDiv:
    return b ? quotient() : 0;
  case Kind::Mod:
    return b ? a - quotient() * b : 0;
  case Kind::Min:
    return std::min(x[0], x[1]);
  case Kind::Max:
    return std::max(x[0], x[1]);
  case Kind::Neg:
    return -a;
  case Kind::Abs:
    return x[0] < 0 ? -a : a;
  case Kind::Less:
    return x[0] < x[1];
  case Kind::LessEqual:
    return x[0] <= x[1];
  case Kind::Equal:
    return a == b;
  case Kind::And:
    return a && b;
  case Kind::Or:
    return a || b;
  case Kind::Not:
    return !a;
  case Kind::Where:
    return a ? x[1] : x[2];
  default:
    return std::nullopt;
  }
}

} // namespace nautilus

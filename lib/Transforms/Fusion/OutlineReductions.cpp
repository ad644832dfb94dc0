#include "nautilus/Analysis/Definitions.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

/// A reduction with its indices numbered as they first occur, so that respellings are equal.
struct Pattern {
  Expr key;
  Exprs arguments;
};

Pattern patternOf(Expr reduction) {
  Exprs arguments;
  forEachNode(reduction.body(), [&](Expr node) {
    if (node.is(Kind::Index) && reduction.dependsOn(node))
      arguments.push_back(node);
  });
  Exprs from(reduction.binders()), to;
  llvm::append_range(from, arguments);
  for (auto [number, index] : llvm::enumerate(from))
    to.push_back(Expr::index("%" + std::to_string(number), index.bound()));
  ArrayRef<Expr> binders = ArrayRef(to).take_front(reduction.binders().size());
  return {Expr::reduce(reduction.kind(), binders, substitute(reduction.body(), from, to)), arguments};
}

} // namespace

LogicalResult outlineReductions(ProgramOp program) {
  struct Known {
    Expr read;
    Exprs arguments;
  };
  DenseMap<Expr, Known> known;
  Definitions definitions(program);
  definitions.rewrite([&](const Definition &definition) {
    auto outline = [&](Expr node, bool isWhole) {
      Pattern pattern = patternOf(node);
      if (auto found = known.find(pattern.key); found != known.end())
        return substitute(found->second.read, found->second.arguments, pattern.arguments);
      if (isWhole && pattern.arguments.size() == definition.indices.size()) {
        known[pattern.key] = {definition.read(), pattern.arguments};
        return node;
      }
      StringRef kind = nameOf(node.kind());
      kind.consume_back("_of");
      Expr read = definitions.define(definition.name() + "_" + kind,
                                     freeIndicesInOrder(node, definition.indices), node, definition.location);
      known[pattern.key] = {read, pattern.arguments};
      return read;
    };
    auto outlineInside = [&](Expr root) {
      return rewriteNodes(root,
                          [&](Expr node) { return isReduction(node.kind()) ? outline(node, false) : node; });
    };
    Expr value = definition.value;
    if (!isReduction(value.kind()))
      return outlineInside(value);
    return outline(Expr::reduce(value.kind(), value.binders(), outlineInside(value.body())), true);
  });
  return success();
}

} // namespace nautilus

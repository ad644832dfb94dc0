#include "Plan.h"

using namespace mlir;

namespace nautilus::reference {

int64_t extentOf(Expr size, DictionaryAttr sizes) {
  return std::max<int64_t>(0, *evaluateSizes(size, sizes));
}

std::vector<int64_t> shapeOf(Expr tensor, DictionaryAttr sizes) {
  std::vector<int64_t> shape;
  for (Expr dimension : tensor.shape())
    shape.push_back(extentOf(dimension, sizes));
  return shape;
}

static double productOf(ArrayRef<int64_t> extents) {
  double count = 1;
  for (int64_t extent : extents)
    count = extent ? count * extent : 0;
  return count;
}

double elementsOf(Expr tensor, DictionaryAttr sizes) { return productOf(shapeOf(tensor, sizes)); }

static double pointsOf(ArrayRef<Expr> indices, DictionaryAttr sizes) {
  return productOf(llvm::map_to_vector(indices, [&](Expr index) { return extentOf(index.bound(), sizes); }));
}

Expr Plan::newTensor(Domain domain, ArrayRef<Expr> indices) {
  Element element = domain == Domain::Real  ? Element::F64
                    : domain == Domain::Int ? Element::I64
                                            : Element::I1;
  auto shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); });
  return Expr::tensor(sizes.getContext(), "#" + std::to_string(temporaries++), element, shape);
}

Expr Plan::flatten(Expr expr, size_t loops) {
  // Such a table saves only time, so it is not worth much memory.
  constexpr double kLargestOptional = 1 << 24;
  if (!expr.is(Kind::Read) && !isElementwise(expr.kind()) && !isReduction(expr.kind()))
    return expr;
  bool isRepeated = expr.freeIndices().size() < loops && expr.depth() > 2 &&
                    pointsOf(expr.freeIndices(), sizes) <= kLargestOptional;
  if (isReduction(expr.kind()) || isRepeated)
    return tabulate(expr);
  if (Expr known = flattened.lookup(expr))
    return known;
  size_t own = expr.freeIndices().size();
  Expr result = expr.with(llvm::map_to_vector(expr.operands(), [&](Expr e) { return flatten(e, own); }));
  return flattened[expr] = result;
}

Table Plan::tableOf(Expr value, ArrayRef<Expr> indices) {
  Table table{.indices = llvm::to_vector(indices)};
  if (!isReduction(value.kind())) {
    table.body = flatten(value, 0);
    return table;
  }
  table.reduction = value.kind();
  llvm::append_range(value.is(Kind::Cumsum) ? table.indices : table.binders, value.binders());
  table.body = flatten(value.body(), 0);
  return table;
}

Expr Plan::tabulate(Expr expr) {
  if (Expr known = tabulated.lookup(expr))
    return known;
  SmallVector<Expr> subscripts(expr.freeIndices());
  if (expr.is(Kind::Cumsum)) {
    subscripts.assign(expr.body().freeIndices());
    llvm::erase(subscripts, expr.binders()[0]);
  }
  Table table = tableOf(expr, subscripts);
  if (expr.is(Kind::Cumsum)) {
    Expr last = Expr::integer(expr.getContext(), extentOf(expr.binders()[0].bound(), sizes) - 1);
    subscripts.push_back(Expr::apply(Kind::Min, {flatten(expr.upTo(), 0), last}));
  }
  table.tensor = newTensor(expr.domain(), table.indices);
  tables.push_back(table);
  return tabulated[expr] = Expr::read(table.tensor, subscripts);
}

void Plan::define(Expr tensor, ArrayRef<Expr> indices, Expr value) {
  tables.push_back({.tensor = tensor, .indices = llvm::to_vector(indices), .body = flatten(value, 0)});
  // Sharing between definitions would keep their tables in memory for longer.
  tabulated.clear();
  flattened.clear();
}

Expr Plan::defineScalar(Expr value) {
  Expr tensor = newTensor(value.domain(), {});
  define(tensor, {}, value);
  return tensor;
}

void Plan::finish(ArrayRef<Expr> kept) {
  DenseSet<Expr> defined, needed(kept.begin(), kept.end());
  for (const Table &table : tables)
    defined.insert(table.tensor);
  for (Table &table : llvm::reverse(tables)) {
    if (!needed.contains(table.tensor)) {
      table.tensor = {};
      continue;
    }
    forEachNode(table.body, [&](Expr node) {
      if (defined.contains(node) && needed.insert(node).second)
        table.lastUses.push_back(node);
    });
  }
  llvm::erase_if(tables, [&](const Table &table) { return !table.tensor; });
}

Work Plan::work() const {
  // Setting up one step of a recurrence.
  constexpr double kStepOperations = 3000;
  Work work;
  double held = 0;
  for (const Table &table : tables) {
    double steps = 1;
    forEachNode(table.body, [&](Expr node) {
      bool callsLibrary = node.is(Kind::Pow) || (node.kind() >= Kind::Exp && node.kind() <= Kind::Cast);
      steps += callsLibrary ? 4 : 0.3 * (isElementwise(node.kind()) || node.is(Kind::Read));
    });
    work.operations += table.step
                           ? extentOf(table.tensor.shape()[table.along], sizes) *
                                 (kStepOperations + table.step->work().operations)
                           : pointsOf(table.indices, sizes) * (1 + steps * pointsOf(table.binders, sizes));
    held += sizeof(double) * elementsOf(table.tensor, sizes);
    work.bytes = std::max(work.bytes, held);
    for (Expr tensor : table.lastUses)
      held -= sizeof(double) * elementsOf(tensor, sizes);
  }
  return work;
}

DenseMap<Expr, Array> Plan::run(const Inputs &inputs) const {
  return runOver(
      [&](Expr tensor) -> const Array & { return inputs.find(std::string_view(tensor.label()))->second; });
}

DenseMap<Expr, Array> Plan::runOver(Find outside) const {
  DenseMap<Expr, Array> arrays;
  auto find = [&](Expr tensor) -> const Array & {
    auto found = arrays.find(tensor);
    return found != arrays.end() ? found->second : outside(tensor);
  };
  for (const Table &table : tables) {
    Array array = table.isUpdate ? scatter(table, find)
                  : table.step   ? walk(table, find)
                                 : fill(table, sizes, find);
    arrays[table.tensor] = std::move(array);
    for (Expr tensor : table.lastUses)
      arrays.erase(tensor);
  }
  return arrays;
}

} // namespace nautilus::reference

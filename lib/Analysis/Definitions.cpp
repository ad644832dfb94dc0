#include "nautilus/Analysis/Definitions.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace nautilus::fusion {

std::string Names::fresh(const Twine &hint) {
  std::string stem = hint.str(), name = stem;
  while (!taken.insert(name).second)
    name = stem + std::to_string(++lastNumber[stem] + 1);
  return name;
}

Names interfaceNamesOf(ProgramOp program) {
  Names names;
  for (ArrayAttr tensors : {program.getParameters(), program.getOutputs()})
    for (Expr tensor : exprsOf(tensors))
      names.reserve(tensor.label());
  for (NamedAttribute size : program.getSizes())
    names.reserve(size.getName());
  return names;
}

Definitions::Definitions(ProgramOp program)
    : program(program), real(realElementOf(program)), names(interfaceNamesOf(program)) {
  results.insert_range(exprsOf(program.getOutputs()));
  for (DefineOp op : program.getOps<DefineOp>()) {
    if (op.getExample())
      continue;
    names.reserve(op.getTensor().label());
    append({op.getTensor(), exprsOf(op.getIndices()), op.getValue(), op.getLoc()});
  }
}

void Definitions::append(Definition definition) {
  list.push_back(std::move(definition));
  byTensor[list.back().tensor] = &list.back();
}

Expr Definitions::define(const Twine &hint, ArrayRef<Expr> indices, Expr value, Location location) {
  Exprs shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); });
  Element element = value.is(Kind::Cast) ? value.element() : widestElement(value.domain(), real);
  append(
      {Expr::tensor(value.getContext(), names.fresh(hint), element, shape), Exprs(indices), value, location});
  return list.back().read();
}

void Definitions::rewrite(function_ref<Expr(const Definition &)> rule) {
  std::deque<Definition> old = std::exchange(list, {});
  byTensor.clear();
  for (Definition &definition : old) {
    definition.value = rule(definition);
    append(std::move(definition));
  }

  for (DefineOp op : llvm::make_early_inc_range(program.getOps<DefineOp>()))
    op.erase();
  DenseSet<Expr> needed = results;
  for (const Definition &definition : llvm::reverse(list)) {
    if (!needed.contains(definition.tensor))
      continue;
    for (Expr read : readsOf(definition.value))
      needed.insert(read.tensor());
    auto builder = OpBuilder::atBlockBegin(&program.getRegion().front());
    DefineOp::create(builder, definition.location, definition.tensor,
                     arrayOf(program.getContext(), definition.indices), definition.value, UnitAttr());
  }
}

Element widestElement(Domain domain, Element real) {
  return domain == Domain::Real ? real : domain == Domain::Int ? Element::I64 : Element::I1;
}

Exprs readsOf(Expr expr) {
  Exprs reads;
  forEachNode(expr, [&](Expr node) {
    if (node.is(Kind::Read))
      reads.push_back(node);
  });
  return reads;
}

Exprs freeIndicesInOrder(Expr expr, ArrayRef<Expr> preferred) {
  Exprs ordered;
  for (Expr index : llvm::concat<const Expr>(preferred, expr.freeIndices()))
    if (expr.dependsOn(index) && !llvm::is_contained(ordered, index))
      ordered.push_back(index);
  return ordered;
}

double typicalVolume(ArrayRef<Expr> indices, ProgramOp program) {
  double volume = 1;
  for (Expr index : indices)
    volume *= static_cast<double>(std::max<int64_t>(1, typicalValue(index.bound(), program)));
  return volume;
}

double typicalBytes(Expr tensor, ProgramOp program) {
  auto bytes = static_cast<double>(bytesOf(tensor.element()));
  for (Expr dimension : tensor.shape())
    bytes *= static_cast<double>(typicalValue(dimension, program));
  return bytes;
}

/// Given that every size is at least 1.
static bool isPositive(Expr sizes) {
  if (sizes.is(Kind::Add) || sizes.is(Kind::Mul))
    return llvm::all_of(sizes.operands(), isPositive);
  return sizes.is(Kind::Size) || sizes.asInteger() > 0;
}

Expr hasPoints(ArrayRef<Expr> indices, ProgramOp program) {
  Expr condition = Expr::boolean(program.getContext(), true);
  for (Expr index : indices)
    if (!program.getAligned() || !isPositive(index.bound()))
      condition = both(condition, less(integerLike(index, 0), index.bound()));
  return condition;
}

} // namespace nautilus::fusion

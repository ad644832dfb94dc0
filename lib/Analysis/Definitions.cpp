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
  for (DefineOp op : program.getOps<DefineOp>())
    if (op.getAlong())
      recurring.insert(op.getAliasAttr());
  for (DefineOp op : program.getOps<DefineOp>()) {
    for (Expr tensor : {op.getTensor(), op.getAliasAttr()})
      if (tensor)
        names.reserve(tensor.label());
    append({op.getTensor(), exprsOf(op.getIndices()), op.getValue(), op.getLoc(), op.getPinned(),
            op.getAlongAttr(), op.getTargetAttr(), op.getAliasAttr(),
            op.getSubscripts() ? exprsOf(op.getSubscriptsAttr()) : Exprs(), op.getNextAttr()});
  }
}

Exprs Definition::reads() const {
  Exprs all = readsOf(value);
  for (Expr subscript : subscripts)
    llvm::append_range(all, readsOf(subscript));
  if (next)
    all.push_back(next);
  return all;
}

void Definitions::append(Definition definition) {
  const Definition &added = list.emplace_back(std::move(definition));
  if (added.isPinned)
    return;
  byTensor[added.tensor] = &added;
  if (!recurring.empty() &&
      llvm::any_of(added.reads(), [&](Expr read) { return isRecurring(read.tensor()); }))
    recurring.insert(added.tensor);
}

Expr Definitions::defineRecurrence(const Twine &hint, ArrayRef<Expr> indices, Expr along, Domain domain,
                                   Location location, function_ref<Expr(Expr)> step,
                                   function_ref<Expr(Expr)> next) {
  Exprs shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); }), earlier(indices);
  Expr tensor = Expr::tensor(program.getContext(), names.fresh(hint), widestElement(domain, real), shape);
  Expr alias =
      Expr::tensor(program.getContext(), names.fresh(tensor.label() + "_before"), tensor.element(), shape);
  recurring.insert(alias);
  llvm::replace(earlier, along, along - 1);
  Expr before = Expr::read(alias, earlier);
  Definition recurrence{
      tensor,   Exprs(indices), define(tensor.label() + "_step", indices, step(before), location),
      location, true,           along,
      {},       alias};
  if (next)
    recurrence.next = define(tensor.label() + "_next", indices, next(before), location);
  append(recurrence);
  return list.back().read();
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
  setDefinitions(program, list);
}

void setDefinitions(ProgramOp program, const std::deque<Definition> &definitions) {
  for (DefineOp op : llvm::make_early_inc_range(program.getOps<DefineOp>()))
    op.erase();
  // What is read of a tensor's storage needs every update before it.
  DenseSet<Expr> stored(llvm::from_range, exprsOf(program.getOutputs())), needed = stored;
  for (const Definition &definition : llvm::reverse(definitions)) {
    if (definition.target ? !stored.contains(definition.target) && !needed.contains(definition.alias)
                          : !needed.contains(definition.tensor))
      continue;
    for (Expr read : definition.reads())
      needed.insert(read.tensor());
    auto builder = OpBuilder::atBlockBegin(&program.getRegion().front());
    auto op = DefineOp::create(builder, definition.location, definition.tensor, definition.indices,
                               definition.value);
    op.setPinned(definition.isPinned);
    op.setAlongAttr(definition.along);
    op.setAliasAttr(definition.alias);
    op.setNextAttr(definition.next);
    if (definition.target) {
      op.setTargetAttr(definition.target);
      op.setSubscriptsAttr(arrayOf(program.getContext(), definition.subscripts));
      stored.insert(definition.target);
      needed.insert(definition.target);
    }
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

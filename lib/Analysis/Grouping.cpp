#include "nautilus/Analysis/Grouping.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus::fusion {

Exprs footprintOf(const Definitions &definitions, Expr read, function_ref<bool(Expr)> isOpaque) {
  constexpr size_t kMostReads = 48;
  llvm::SetVector<Expr, Exprs> found;
  found.insert(read);
  for (size_t next = 0; next < found.size() && found.size() < kMostReads; ++next) {
    Expr current = found[next];
    const Definition *definition = definitions.findRead(current);
    if (!definition || (next && isOpaque && isOpaque(current.tensor())))
      continue;
    Exprs from = definition->indices, to(current.subscripts());
    Expr value = definition->value;
    if (isReduction(value.kind())) {
      for (Expr binder : value.binders()) {
        Expr anonymous;
        for (int number = 0; !anonymous || llvm::any_of(to, [&](Expr e) { return e.dependsOn(anonymous); });
             ++number)
          anonymous = Expr::index("%" + std::to_string(number), binder.bound());
        from.push_back(binder);
        to.push_back(anonymous);
      }
      value = value.body();
    }
    for (Expr inner : readsOf(value))
      found.insert(simplify(substitute(inner, from, to)));
  }
  return found.takeVector();
}

Exprs indicesOf(Expr member) {
  Exprs indices;
  for (Expr subscript : member.subscripts())
    llvm::append_range(indices, llvm::make_first_range(linearFormOf(subscript).terms));
  return indices;
}

/// The definition at its own indices, each split where all its reductions read it through one floordiv. Then
/// the group is a parallel index, and the rest a row: y[n] = x[n] / scale[n floordiv 128].
static Expr splitAtGroups(const Definitions &definitions, const Definition &definition) {
  constexpr int64_t kShortestRow = 8;
  auto reduces = [&](Expr tensor) { return isReduction(definitions.find(tensor)->value.kind()); };
  if (definition.isPinned || reduces(definition.tensor))
    return definition.read();
  Exprs footprint = footprintOf(definitions, definition.read(), reduces), subscripts = definition.indices;
  Names names;
  for (Expr index : definition.indices)
    names.reserve(index.label());
  for (Expr &index : subscripts) {
    llvm::SmallSetVector<Expr, 2> ways;
    for (Expr read : footprint)
      if (definitions.findRead(read) && reduces(read.tensor()))
        ways.insert_range(
            llvm::make_filter_range(read.subscripts(), [&](Expr e) { return e.dependsOn(index); }));
    if (ways.size() != 1 || !ways[0].is(Kind::FloorDiv) || ways[0].operand(0) != index)
      continue;
    int64_t width = ways[0].operand(1).asInteger().value_or(0);
    if (width < (&index == &subscripts.back() ? kShortestRow : 2) ||
        modulo(index.bound(), width).asInteger() != 0)
      continue;
    Expr group = Expr::index(names.fresh(index.label() + "_group"), floorDiv(index.bound(), width));
    index = group * width + Expr::index(names.fresh(index.label() + "_in"), integerLike(index, width));
  }
  return Expr::read(definition.tensor, subscripts);
}

Expr Group::align(const Definition &definition) const {
  Expr ownRead = splitAtGroups(*definitions, definition);
  Exprs own = indicesOf(ownRead);
  Exprs chosen(own.size());
  auto match = [&](Expr index, Expr candidate) {
    size_t position = llvm::find(own, index) - own.begin();
    if (position < own.size() && !chosen[position] && llvm::is_contained(all, candidate) &&
        candidate.bound() == index.bound() && !llvm::is_contained(chosen, candidate))
      chosen[position] = candidate;
  };

  Exprs theirs;
  for (Expr member : reads)
    llvm::append_range(theirs, footprintOf(*definitions, member));
  if (!theirs.empty())
    for (Expr read : footprintOf(*definitions, ownRead))
      for (Expr other : theirs)
        if (other.tensor() == read.tensor())
          for (auto [subscript, candidate] : llvm::zip_equal(read.subscripts(), other.subscripts()))
            match(subscript, candidate);
  for (Expr index : own)
    match(index, index);
  for (Expr index : own)
    for (Expr candidate : all)
      match(index, candidate);

  Names names;
  for (Expr index : all)
    names.reserve(index.label());
  for (auto [index, choice] : llvm::zip_equal(own, chosen))
    if (!choice)
      choice = Expr::index(names.fresh(index.label()), index.bound());
  return substitute(ownRead, own, chosen);
}

void Group::add(Expr aligned) {
  reads.push_back(aligned);
  // The member with the most indices sets their order.
  Exprs own = indicesOf(aligned);
  if (own.size() > all.size())
    std::swap(own, all);
  for (Expr index : own)
    if (!llvm::is_contained(all, index))
      all.push_back(index);
}

bool isWorthSpreading(double parallel, double serial, double loop, ProgramOp program) {
  return parallel < 8 * deviceOf(program).processors && serial > 4 * loop && serial > 4096;
}

bool isLargeIntermediate(Expr tensor, ProgramOp program) {
  double bytes = typicalBytes(tensor, program), interface = 0;
  if (bytes < 4 << 20)
    return false;
  for (ArrayAttr tensors : {program.getParameters(), program.getOutputs()})
    for (Expr other : exprsOf(tensors))
      interface += typicalBytes(other, program);
  return bytes > 4 * interface;
}

} // namespace nautilus::fusion

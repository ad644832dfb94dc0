// Each update gives its tensor's contents a new name, so that passes may go on taking a name for one value:
//
//   a = f(x);  update x[i] = g;  b = h(x, a)      a_value = f(x);  pinned a;  pinned x_update -> x_updated;
//                                                 b = h(x_updated, a)
//
// `a` is pinned since it is needed after what it read is gone.
#include "Effects.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

class Separator {
public:
  Separator(ArrayRef<Definition> lines, ProgramOp program)
      : program(program), names(interfaceNamesOf(program)) {
    for (const Definition &line : lines) {
      names.reserve(line.name());
      if (line.target)
        targets.insert(line.target);
    }
    for (const Definition &line : lines)
      add(line);
    for (size_t position = 0; position < list.size(); ++position)
      if (Expr old = overwritten.lookup(list[position].tensor))
        pinReaders(old, position);
  }

  std::deque<Definition> finish() {
    std::deque<Definition> result;
    for (Definition definition : list) {
      // The passes work on its value under another name.
      if (definition.isPinned) {
        result.push_back({renamed(definition.tensor, "_value"), definition.indices, definition.value,
                          definition.location});
        definition.value = result.back().read();
      }
      result.push_back(definition);
    }
    return result;
  }

private:
  Expr renamed(Expr tensor, StringRef suffix) {
    return Expr::tensor(program.getContext(), names.fresh(tensor.label() + suffix), tensor.element(),
                        tensor.shape());
  }

  Expr current(Expr expr) const {
    return contents.empty() ? expr
                            : rewriteNodes(expr, [&](Expr node) { return contents.lookup_or(node, node); });
  }

  Expr define(const Twine &name, Element element, ArrayRef<Expr> indices, Expr value, Location location) {
    Exprs shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); });
    list.push_back({Expr::tensor(program.getContext(), names.fresh(name), element, shape), Exprs(indices),
                    value, location});
    return list.back().read();
  }

  void add(Definition line) {
    if (line.target)
      return addUpdate(line);
    const Expr tensor = line.tensor;
    if (targets.contains(tensor))
      line.tensor = renamed(tensor, "_initial");
    if (line.along) {
      line.isPinned = true;
      contents[tensor] = line.alias = renamed(tensor, "_before");
    }
    line.value = current(line.value);
    list.push_back(line);
    contents.erase(tensor);
    // What is to be updated is filled with a copy, so nothing reads its storage until then.
    if (line.tensor != tensor) {
      contents[tensor] = line.tensor;
      list.push_back({tensor, line.indices, line.read(), line.location, /*isPinned=*/true});
    }
  }

  void addUpdate(Definition line) {
    for (Expr &subscript : line.subscripts)
      if (subscript = current(subscript); !subscript.is(Kind::Index))
        subscript = define(line.name() + "_place", widestElement(subscript.domain(), Element::F32),
                           freeIndicesInOrder(subscript, line.indices), subscript, line.location);
    line.value =
        define(line.name() + "_new", line.target.element(), line.indices, current(line.value), line.location);
    line.tensor = Expr::tensor(program.getContext(), names.fresh(line.target.label() + "_update"),
                               line.target.element(), line.value.tensor().shape());
    line.isPinned = true;
    if (Expr old = contents.lookup_or(line.target, line.target); old == line.target || versions.contains(old))
      overwritten[line.tensor] = old;
    versions.insert(contents[line.target] = line.alias = renamed(line.target, "_updated"));
    list.push_back(line);
  }

  /// Pins what comes from `old` and is still needed when the update at `position` starts to overwrite that.
  void pinReaders(Expr old, size_t position) {
    DenseSet<Expr> neededLater(llvm::from_range, exprsOf(program.getOutputs())), stale = {old};
    for (const Definition &definition : llvm::drop_begin(list, position))
      for (Expr read : definition.reads())
        neededLater.insert(read.tensor());
    for (Definition &definition : MutableArrayRef(list).take_front(position)) {
      if (llvm::none_of(definition.reads(), [&](Expr read) { return stale.contains(read.tensor()); }))
        continue;
      definition.isPinned |= neededLater.contains(definition.tensor);
      if (!definition.isPinned)
        stale.insert(definition.tensor);
    }
  }

  ProgramOp program;
  Names names;
  SmallVector<Definition, 0> list;
  DenseSet<Expr> targets, versions;
  /// The name under which a tensor is read just now, and for each update the one that it ends.
  DenseMap<Expr, Expr> contents, overwritten;
};

} // namespace

std::deque<Definition> separateEffects(ArrayRef<Definition> lines, ProgramOp program) {
  return Separator(lines, program).finish();
}

} // namespace nautilus

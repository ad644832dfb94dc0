// A schedule's `stored` is legal if
//   1. it lists groups of definitions, each definition at most once, and every result;
//   2. a group reads only what earlier groups store;
//   3. no argmax or argmin is left inside another reduction, which would compare values of two loops;
//   4. what it inlines is of a bounded size;
//   5. it lists what is pinned, each alone and in the program's order, and nothing that is part of a
//      recurrence's step.
#include "nautilus/Analysis/FusedKernel.h"
#include "nautilus/Analysis/Grouping.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Transforms/Fusion.h"

#include "llvm/ADT/StringMap.h"

#include <map>

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

using Members = SmallVector<const Definition *, 2>;

constexpr int kMostNodes = 1 << 19;
constexpr int kDeepest = 2048;

class KernelBuilder {
public:
  /// `pending` holds the tensors that are yet to be stored, `ready` those that have been.
  KernelBuilder(const Definitions &definitions, const DenseSet<Expr> &pending, const DenseSet<Expr> &ready,
                const Members &members, ProgramOp program)
      : definitions(definitions), pending(pending), ready(ready), members(members), program(program),
        kernel{members.front()->name().str(), members.front()->location} {}

  FailureOr<Kernel> build() {
    Group group(definitions);
    for (const Definition *member : members)
      group.add(group.align(*member));
    for (NamedAttribute size : program.getSizes())
      indexNames.reserve(size.getName());
    for (Expr index : group.indices())
      indexNames.reserve(index.label());

    Scope outermost;
    if (members[0]->isPinned)
      return buildPinned(*members[0], group.members()[0]);
    for (Expr read : llvm::reverse(group.members())) {
      Expr value = expand(read, outermost);
      kernel.stores.push_back({read.tensor(), Exprs(read.subscripts()), withoutCast(value, read.element())});
    }
    if (hasFailed)
      return failure();
    assignIndices(group.indices());
    return kernel;
  }

private:
  /// The binders around an expression, from those of its loop inwards.
  struct Scope {
    Exprs binders;
    DenseMap<Expr, Expr> done;
  };

  /// The store converts.
  static Expr withoutCast(Expr value, Element stored) {
    Expr inner = value.is(Kind::Exact) ? value.operand(0) : value;
    return inner.is(Kind::Cast) && inner.element() == stored ? inner.operand(0) : value;
  }

  FailureOr<Kernel> buildPinned(const Definition &definition, Expr member) {
    Exprs indices(member.subscripts());
    auto aligned = [&](Expr expr) { return substitute(expr, definition.indices, indices); };
    Scope outermost;
    Store store{definition.tensor, indices};
    if (definition.target)
      store = {definition.target, llvm::map_to_vector(definition.subscripts, [&](Expr subscript) {
                 return promote(expand(aligned(subscript), outermost), Domain::Int);
               })};
    if (!definition.along) {
      store.value = withoutCast(expand(aligned(definition.value), outermost), definition.tensor.element());
      kernel.stores.push_back(store);
      assignIndices(indices);
      return hasFailed ? FailureOr<Kernel>() : kernel;
    }

    // A step that reads only its own element of the one before is a loop inside each task.
    Expr along = aligned(definition.along);
    Exprs before = indices;
    llvm::replace(before, along, along - 1);
    kernel.parallel = llvm::filter_to_vector(indices, [&](Expr index) { return index != along; });
    outermost.binders = {along};
    store.value = expand(aligned(definition.value), outermost);
    if (definition.next)
      store.next = expand(aligned(definition.next), outermost);
    if (llvm::all_of(readsOf(store.value), [&](Expr read) {
          return read.tensor() != definition.alias || llvm::equal(read.subscripts(), before);
        })) {
      store.serial = {along};
      store.carried = definition.alias;
      kernel.stores.push_back(store);
    } else {
      explain(program)
          << "'" << kernel.name
          << "' is launched once for each step, since a step reads other elements of those before it";
      Scope unnested;
      store.value = withoutCast(expand(aligned(definition.value), unnested), definition.tensor.element());
      kernel.stores.push_back(store);
      kernel.steps = along.bound();
      Expr step = Expr::size(program.getContext(), kStepSize) - 1;
      kernel.rewriteExprs([&](Expr expr) {
        return rewriteNodes(substitute(expr, along, step),
                            [&](Expr node) { return node == definition.alias ? definition.tensor : node; });
      });
    }
    kernel.dropUnusedStates();
    return hasFailed ? FailureOr<Kernel>() : kernel;
  }

  Expr fail(Expr at, const Twine &message) {
    if (!std::exchange(hasFailed, true))
      emitError(kernel.location) << "the schedule's kernel '" << kernel.name << "' " << message;
    return at;
  }

  Expr expand(Expr node, Scope &scope) {
    if (node.kind() <= Kind::Tensor || hasFailed)
      return node;
    if (Expr known = scope.done.lookup(node))
      return known;
    if (++nodes > kMostNodes || depth > kDeepest)
      return fail(node, "inlines too much; store more of the definitions that it reads");
    ++depth;
    const Definition *definition = definitions.findRead(node);
    if (!definition && node.is(Kind::Read) && pending.contains(node.tensor()) &&
        !ready.contains(node.tensor()))
      fail(node, "reads '" + node.tensor().label() + "' before it is stored; list that one first");
    Expr result;
    if (definition && !ready.contains(node.tensor()))
      result = inlineRead(node, *definition, scope);
    else
      result =
          foldNode(node.with(llvm::map_to_vector(node.operands(), [&](Expr e) { return expand(e, scope); })));
    --depth;
    return scope.done[node] = result;
  }

  Expr inlineRead(Expr read, const Definition &definition, Scope &scope) {
    if (pending.contains(read.tensor()) && !llvm::is_contained(members, &definition))
      return fail(read, "reads '" + definition.name() + "' before it is stored; list that one first");
    Exprs subscripts =
        llvm::map_to_vector(read.subscripts(), [](Expr e) { return promote(simplify(e), Domain::Int); });
    Expr inside = expand(insideCondition(Expr::read(read.tensor(), subscripts)), scope);
    Expr zero = promote(Expr::boolean(read.getContext(), false), read.domain());
    if (inside.asInteger() == 0)
      return zero;
    Expr value = isReduction(definition.value.kind()) ? reduce(definition, subscripts, scope)
                                                      : expand(definition.at(subscripts), scope);
    return where(inside, promote(value, read.domain()), zero);
  }

  /// The first index of the pool that has the binder's bound and is not in use.
  Expr indexFor(Expr binder, Exprs &pool, ArrayRef<Expr> inUse) {
    for (Expr index : pool)
      if (index.bound() == binder.bound() && !llvm::is_contained(inUse, index))
        return index;
    return pool.emplace_back(Expr::index(indexNames.fresh(binder.label()), binder.bound()));
  }

  Expr reduce(const Definition &definition, ArrayRef<Expr> subscripts, Scope &scope) {
    Expr written = definition.value;
    Kind kind = written.kind();
    bool isNested = llvm::any_of(subscripts, [&](Expr e) { return dependsOnAny(e, scope.binders); });
    Exprs around = isNested ? scope.binders : Exprs(), binders, from = definition.indices, to(subscripts);
    for (Expr binder : written.binders()) {
      around.push_back(
          binders.emplace_back(indexFor(binder, isNested ? nestedIndices : loopIndices, around)));
      from.push_back(binder);
      to.push_back(binders.back());
    }
    Scope &inner = scopes[arrayOf(program.getContext(), around).getAsOpaquePointer()];
    inner.binders = around;
    Expr body = expand(substitute(written.body(), from, to), inner);

    if (kind != Kind::Argmax && kind != Kind::Argmin)
      return isNested ? Expr::reduce(kind, binders, body) : stateOf(definition.name(), kind, binders, body);
    if (isNested)
      return fail(body,
                  "has the " + nameOf(kind) + " '" + definition.name() + "' inside a reduction; store it");
    // A NaN term makes the extreme NaN, which equals nothing, so the first NaN wins.
    Expr extreme = stateOf(definition.name() + "_value", kind == Kind::Argmax ? Kind::MaxOf : Kind::MinOf,
                           binders, body);
    Expr hit = either(equalTo(body, extreme), negation(equalTo(body, body)));
    Expr first = stateOf(definition.name(), Kind::MinOf, binders, where(hit, binders[0], binders[0].bound()));
    return where(hasPoints(binders, program), first, integerLike(first, -1));
  }

  Expr stateOf(const Twine &name, Kind kind, ArrayRef<Expr> binders, Expr term) {
    Expr reduction = Expr::reduce(kind, binders, term);
    Expr &state = states[reduction];
    if (!state) {
      state = Expr::state(program.getContext(), stateNames.fresh(name), reduction.domain());
      kernel.loops.push_back({Exprs(binders), {{state, kind, term}}});
    }
    return state;
  }

  void assignIndices(ArrayRef<Expr> indices) {
    kernel.dropUnusedStates();
    DenseSet<Expr> varying;
    double longestLoop = 0;
    for (const Loop &loop : kernel.loops) {
      varying.insert_range(loop.states[0].term.freeIndices());
      longestLoop = std::max(longestLoop, typicalVolume(loop.indices, program));
    }
    Exprs serial;
    for (Expr index : indices)
      (varying.contains(index) ? kernel.parallel : serial).push_back(index);
    if (kernel.loops.empty() || isWorthSpreading(typicalVolume(kernel.parallel, program),
                                                 typicalVolume(serial, program), longestLoop, program)) {
      kernel.parallel.assign(indices);
      return;
    }

    for (Store &store : kernel.stores)
      store.serial = llvm::filter_to_vector(indicesOf(Expr::read(store.tensor, store.subscripts)),
                                            [&](Expr e) { return llvm::is_contained(serial, e); });
    // A scatter runs over all its indices, whatever its subscripts make of them.
    if (members[0]->target)
      kernel.stores[0].serial = serial;

    // A row that the loops and a store both walk is one axis, so that it is loaded once where it fits a tile.
    for (Expr index : serial) {
      Expr *same = llvm::find_if(loopIndices, [&](Expr other) { return other.bound() == index.bound(); });
      if (same == loopIndices.end())
        continue;
      for (Loop &loop : kernel.loops) {
        llvm::replace(loop.indices, *same, index);
        loop.states[0].term = substitute(loop.states[0].term, *same, index);
      }
      loopIndices.erase(same);
    }
  }

  const Definitions &definitions;
  const DenseSet<Expr> &pending, &ready;
  const Members &members;
  ProgramOp program;
  Kernel kernel;
  Names indexNames, stateNames;
  Exprs loopIndices, nestedIndices;
  std::map<const void *, Scope> scopes;
  DenseMap<Expr, Expr> states;
  int nodes = 0, depth = 0;
  bool hasFailed = false;
};

/// A parallel index with no points would stop the stores that lack it too.
bool writesEveryStore(const Kernel &kernel) {
  return llvm::all_of(kernel.stores, [&](const Store &store) {
    return llvm::all_of(kernel.parallel, [&](Expr index) {
      return Expr::read(store.tensor, store.subscripts).dependsOn(index) ||
             isProvablyLess(integerLike(index, 0), index.bound());
    });
  });
}

FailureOr<SmallVector<Members>> groupsOf(ProgramOp program, const Definitions &definitions) {
  FusionAttr fusion = scheduleOf(program).getFusion();
  if (!fusion || !fusion.getStored())
    return program.emitError("the schedule does not say what to store; run nautilus-choose-fusion first");
  llvm::StringMap<const Definition *> byName;
  Members pinned;
  for (const Definition &definition : llvm::reverse(definitions.all())) {
    byName[definition.name()] = &definition;
    if (definition.isPinned)
      pinned.push_back(&definition);
  }

  SmallVector<Members> groups;
  DenseSet<Expr> listed;
  for (Attribute entry : fusion.getStored()) {
    auto names = dyn_cast<ArrayAttr>(entry);
    if (!names || names.empty() || !llvm::all_of(names, llvm::IsaPred<StringAttr>))
      return emitError(program.getLoc()) << "the schedule's 'stored' has " << entry
                                         << " where a kernel's list of names belongs, such as [\"y\"]";
    groups.emplace_back();
    for (StringRef name : names.getAsValueRange<StringAttr>()) {
      const Definition *definition = byName.lookup(name);
      if (!definition)
        return emitError(program.getLoc()) << "the schedule stores '" << name << "', which is no definition";
      if (definitions.isRecurring(definition->tensor))
        return emitError(program.getLoc())
               << "the schedule stores '" << name << "', which exists only within a step of a recurrence";
      if (definition->isPinned && (names.size() > 1 || pinned.empty() || definition != pinned.pop_back_val()))
        return emitError(program.getLoc())
               << "the schedule must store '" << name
               << "' alone, and in the program's order among updates and recurrences";
      if (!listed.insert(definition->tensor).second)
        return emitError(program.getLoc()) << "the schedule stores '" << name << "' twice";
      groups.back().push_back(definition);
    }
  }
  if (!pinned.empty())
    return emitError(program.getLoc()) << "the schedule does not store '" << pinned.back()->name() << "'";
  for (Expr result : exprsOf(program.getOutputs()))
    if (!listed.contains(result) && !isParameter(result, program))
      return emitError(program.getLoc())
             << "the schedule does not store the result '" << result.label() << "'";
  return groups;
}

} // namespace

LogicalResult formKernels(ProgramOp program) {
  Definitions definitions(program);
  FailureOr<SmallVector<Members>> groups = groupsOf(program, definitions);
  if (failed(groups))
    return failure();
  DenseSet<Expr> pending, ready;
  for (const Members &members : *groups)
    for (const Definition *member : members)
      pending.insert(member->target ? member->alias : member->tensor);

  SmallVector<Kernel, 0> kernels;
  DenseMap<Expr, Expr> storage;
  auto form = [&](auto &self, const Members &members) -> LogicalResult {
    FailureOr<Kernel> kernel = KernelBuilder(definitions, pending, ready, members, program).build();
    if (failed(kernel))
      return failure();
    if (members.size() > 1 && !writesEveryStore(*kernel)) {
      explain(program)
          << "'" << kernel->name
          << "' shares no kernel, since an index that only some of the results have may be empty";
      for (const Definition &definition : definitions.all())
        if (llvm::is_contained(members, &definition) && failed(self(self, {&definition})))
          return failure();
      return success();
    }
    if (!storage.empty())
      kernel->rewriteExprs([&](Expr expr) {
        return rewriteNodes(expr, [&](Expr node) { return storage.lookup_or(node, node); });
      });
    for (const Definition *member : members) {
      ready.insert(member->target ? member->alias : member->tensor);
      if (member->target)
        storage[member->alias] = member->target;
    }
    kernels.push_back(*kernel);
    return success();
  };
  for (const Members &members : *groups) {
    if (failed(form(form, members)))
      return failure();
    for (const Definition *member : members)
      if (!definitions.isResult(member->tensor) && !member->target &&
          isLargeIntermediate(member->tensor, program))
        emitRemark(member->location) << "warning: '" << member->name() << "' reaches memory, and at "
                                     << std::llround(typicalBytes(member->tensor, program) / (1 << 20))
                                     << " MiB it is much larger than the inputs and results";
  }
  if (llvm::any_of(kernels, [](const Kernel &kernel) { return static_cast<bool>(kernel.steps); })) {
    NamedAttrList sizes(program.getSizes());
    sizes.set(kStepSize, Builder(program).getI64IntegerAttr(2));
    program.setSizesAttr(sizes.getDictionary(program.getContext()));
  }
  replaceBody(program, kernels);
  return success();
}

} // namespace nautilus

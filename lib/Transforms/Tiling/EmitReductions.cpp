// The states of a loop: their shapes, the masks of their tails, and what one trip does to them.
#include "Emitter.h"
#include "States.h"

#include "nautilus/Analysis/Simplify.h"

using namespace mlir;
using namespace nautilus::tile;

namespace nautilus::tiling {

Domain Running::domain() const {
  if (state)
    return state.domain();
  return reduction == Kind::Any || reduction == Kind::All ? Domain::Bool
                                                          : std::max(Domain::Int, term.domain());
}

Expr Running::identity() const { return identityOf(reduction, domain(), term.getContext()); }

namespace {

/// A state keeps a partial result for each point of the loop's tile only up to this many.
constexpr int64_t kMostCarriedElements = 8192;

bool reads(const Running &reader, Expr state) {
  return readsState(reader.term, state) || readsState(reader.repair, state);
}

bool isSumOfProducts(Kind reduction, Expr term) {
  return reduction == Kind::Sum && term.is(Kind::Mul) && term.domain() == Domain::Real;
}

/// Whether `inside` says that an index is below a limit, and `expr` is known to be `value` where it is not.
bool isBeyond(Expr expr, Expr inside, Expr value) {
  if (!inside.is(Kind::Less) || value.asReal() != valueBeyond(expr, inside))
    return false;
  // A double does not tell the extreme integers from their neighbours.
  return value.is(Kind::Real) || std::abs(*value.asReal()) <= 1;
}

Expr masked(Expr expr, Expr inside, Expr fill) {
  if (expr.is(Kind::Cast) && fill.asReal() == 0.0)
    return expr.with(
        masked(expr.operand(0), inside, identityOf(Kind::Sum, expr.operand(0).domain(), fill.getContext())));
  return Expr::apply(Kind::Where, {inside, expr, fill});
}

class Reductions {
public:
  Reductions(Emitter &emitter, const Iteration &iteration, ArrayRef<Running> states)
      : emitter(emitter), builder(emitter.builder), iteration(iteration), states(states),
        reduced(emitter.axesAlong(iteration.indices)), isOneTrip(emitter.isOneTrip(iteration)) {}

  SmallVector<Value> emit() {
    findShapes();
    SmallVector<Value> initial;
    for (auto [state, shape] : llvm::zip_equal(states, shapes))
      initial.push_back(conform(emitter.emit(state.identity()), shape));
    SmallVector<Value> results = emitter.emitLoops(
        iteration, initial, [&](ValueRange old, ArrayRef<Expr> inside) { return emitTrip(old, inside); });
    for (auto [result, state, shape] : llvm::zip_equal(results, states, shapes))
      if (shape.isDeferred)
        result = builder.reduce(state.reduction, result, reduced);
    return results;
  }

private:
  struct Shape {
    Axes axes;
    /// The state keeps the loop's axes, and is reduced along them after the loop.
    bool isDeferred = false;
  };

  Value conform(Value value, const Shape &shape) {
    return isOneTrip ? value : builder.broadcast(value, shape.axes);
  }

  bool hasAxisBeyond(Expr expr, Expr other) const {
    Axes others = emitter.axesOfReads(other);
    return llvm::any_of(emitter.axesOfReads(expr),
                        [&](Axis axis) { return !llvm::is_contained(others, axis); });
  }

  bool hasMatrixProduct(const Running &state) const {
    auto isProduct = [&](Kind reduction, Expr term) {
      return isSumOfProducts(reduction, term) && hasAxisBeyond(term.operand(0), term.operand(1)) &&
             hasAxisBeyond(term.operand(1), term.operand(0));
    };
    bool found = isProduct(state.reduction, state.term);
    forEachNode(state.term,
                [&](Expr node) { found |= node.is(Kind::Sum) && isProduct(Kind::Sum, node.body()); });
    return found;
  }

  void findShapes() {
    shapes.resize(states.size());
    auto add = [&](Shape &shape, ArrayRef<Axis> axes) {
      size_t before = shape.axes.size();
      for (Axis axis : axes)
        if (!llvm::is_contained(reduced, axis) && !llvm::is_contained(shape.axes, axis))
          shape.axes.push_back(axis);
      return shape.axes.size() > before;
    };
    SmallVector<std::pair<size_t, size_t>> readings;
    for (auto [reader, state] : llvm::enumerate(states)) {
      for (Expr expr : {state.term, state.repair, iteration.begin, iteration.end})
        if (expr)
          add(shapes[reader], emitter.axesOfReads(expr));
      for (auto [read, other] : llvm::enumerate(states))
        if (reads(state, other.state))
          readings.emplace_back(reader, read);
    }
    for (bool grew = true; std::exchange(grew, false);)
      for (auto [reader, read] : readings)
        grew |= reader != read && add(shapes[reader], shapes[read].axes);

    // Beside a matrix product, registers are worth more than the reductions that they would save.
    if (isOneTrip || reduced.empty() ||
        llvm::any_of(states, [&](const Running &s) { return hasMatrixProduct(s); }))
      return;
    for (auto [position, state] : llvm::enumerate(states)) {
      Axes axes = llvm::to_vector<4>(llvm::concat<Axis>(shapes[position].axes, reduced));
      if (!state.repair && !llvm::is_contained(llvm::make_second_range(readings), position) &&
          elementCount(axes) <= kMostCarriedElements)
        shapes[position] = {axes, true};
    }
  }

  /// Makes each term its identity where `inside` fails. The mask on an extreme's term often serves the other
  /// terms too: exp(-inf - m) is 0.
  void maskTerms(MutableArrayRef<Expr> terms, Expr inside) {
    DenseMap<Expr, Expr> extremes;
    auto ensure = [&](Expr expr, Expr identity) {
      if (isBeyond(expr, inside, identity))
        return expr;
      Expr sharing = rewriteNodes(expr, [&](Expr node) { return extremes.lookup_or(node, node); });
      return isBeyond(sharing, inside, identity) ? sharing : masked(expr, inside, identity);
    };
    for (auto [term, state] : llvm::zip_equal(terms, states)) {
      Expr original = term, identity = state.identity();
      if (isSumOfProducts(state.reduction, term) && contractedAxis(term))
        term = term.with({ensure(term.operand(0), identity), ensure(term.operand(1), identity)});
      else
        term = ensure(term, identity);
      if ((state.reduction == Kind::MaxOf || state.reduction == Kind::MinOf) && !original.isConstant())
        extremes.try_emplace(original, term);
    }
  }

  /// The axis that a `tile.dot` of the product would contract, if it is a matrix product.
  std::optional<Axis> contractedAxis(Expr product) {
    auto axesOfFactor = [&](Expr factor) {
      Axes axes = emitter.axesOfReads(factor);
      for (auto [state, shape] : llvm::zip_equal(states, shapes))
        if (readsState(factor, state.state))
          llvm::append_range(axes, shape.axes);
      return axes;
    };
    Axes lhs = axesOfFactor(product.operand(0)), rhs = axesOfFactor(product.operand(1));
    auto hasOwn = [](const Axes &axes, const Axes &others) {
      return llvm::any_of(axes, [&](Axis axis) { return !llvm::is_contained(others, axis); });
    };
    std::optional<Axis> longest;
    for (Axis axis : reduced)
      if (llvm::is_contained(lhs, axis) && llvm::is_contained(rhs, axis) && hasOwn(lhs, rhs) &&
          hasOwn(rhs, lhs) && (!longest || axis.extent >= longest->extent))
        longest = axis;
    return longest;
  }

  /// `base` plus the product's sum; null if its factors turn out to lack the axes that a dot needs.
  Value emitDot(Expr product, Value base) {
    std::optional<Axis> contracted = contractedAxis(product);
    if (!contracted)
      return {};
    Element element = emitter.factorElement(product.operand(0), product.operand(1));
    Value lhs = emitter.emitAs(product.operand(0), element),
          rhs = emitter.emitAs(product.operand(1), element);
    if (!findAxis(axesOf(lhs), contracted->name) || !findAxis(axesOf(rhs), contracted->name) ||
        !tiling::hasAxisBeyond(lhs, rhs) || !tiling::hasAxisBeyond(rhs, lhs))
      return {};
    Axes axes = allAxesOf({lhs, rhs}), remaining = reduced;
    llvm::erase(axes, *contracted);
    llvm::erase(remaining, *contracted);
    bool isDirect = remaining.empty() &&
                    llvm::all_of(axesOf(base), [&](Axis axis) { return llvm::is_contained(axes, axis); });
    Value accumulator = builder.broadcast(isDirect ? base : builder.real(0, base), axes);
    Value sum = DotOp::create(builder, accumulator.getType(), lhs, rhs, accumulator);
    return isDirect ? sum : builder.map(Kind::Add, {base, builder.reduce(Kind::Sum, sum, remaining)});
  }

  bool variesByRow(Expr limit) const { return limit && !emitter.axesOfReads(limit).empty(); }

  /// Whether the state seeks the first position where a condition holds, and gives the bound if none does.
  bool seeksFirst(const Running &state, const Shape &shape) const {
    Expr term = state.term;
    return state.reduction == Kind::MinOf && term.is(Kind::Where) && !shape.isDeferred &&
           reduced.size() == 1 && iteration.indices == ArrayRef(term.operand(1)) &&
           term.operand(2) == term.operand(1).bound() && term.operand(2).asInteger() != 0 &&
           !variesByRow(iteration.begin) && !variesByRow(iteration.end);
  }

  /// Compares places in the tile, which take half the registers and instructions of positions.
  Value emitFirst(Expr condition, ArrayRef<Expr> inside) {
    Expr index = iteration.indices.front();
    Type narrow = builder.getI32Type();
    Value none = builder.constant(integerLike(index, reduced.front().extent), narrow);
    Value lanes = builder.convert(IotaOp::create(builder, tileOf(reduced, builder.getI64Type())), narrow);
    for (Expr limit : inside)
      lanes = builder.map(Kind::Where, {emitter.emit(limit, Domain::Bool), lanes, none});
    Value place = builder.reduce(
        Kind::MinOf, builder.map(Kind::Where, {emitter.emit(condition, Domain::Bool), lanes, none}), reduced);
    Value position = builder.map(
        Kind::Add, {emitter.emit(emitter.tileAt(index).first), builder.convert(place, builder.getI64Type())});
    return builder.map(Kind::Where,
                       {builder.map(Kind::Less, {place, none}), position, emitter.emit(index.bound())});
  }

  Value emitUpdate(const Running &state, const Shape &shape, Expr term, Value old, ArrayRef<Expr> inside) {
    Value base = state.repair ? emitter.emit(state.repair, state.domain()) : old;
    if (term == state.identity())
      return base;
    if (seeksFirst(state, shape))
      return builder.map(Kind::Min, {base, emitFirst(state.term.operand(0), inside)});
    if (isSumOfProducts(state.reduction, term) && !shape.isDeferred)
      if (Value sum = emitDot(term, base))
        return sum;
    Value piece = emitter.emit(term, state.domain());
    if (!shape.isDeferred)
      piece = builder.reduce(state.reduction, piece, reduced);
    return builder.map(combinerOf(state.reduction), {base, piece});
  }

  /// Which rows have a point in this trip, if the range differs between them; else null.
  Value emitHasPoints(ArrayRef<Expr> inside) {

    if ((!variesByRow(iteration.begin) && !variesByRow(iteration.end)) ||
        llvm::none_of(states, [](const Running &state) { return static_cast<bool>(state.repair); }))
      return {};
    Value all = emitter.emit(inside.front());
    for (Expr condition : inside.drop_front())
      all = builder.map(Kind::And, {all, emitter.emit(condition)});
    return builder.reduce(Kind::Any, all, reduced);
  }

  SmallVector<Value> emitTrip(ValueRange old, ArrayRef<Expr> inside) {
    auto terms = llvm::map_to_vector(states, [](const Running &state) { return state.term; });
    for (Expr condition : inside)
      maskTerms(terms, condition);
    for (auto [state, value] : llvm::zip_equal(states, old))
      if (state.state)
        emitter.bind(previousOf(state.state), value);

    Value hasPoints = emitHasPoints(inside);
    // Products that nothing waits for go last, so that the other states are done with their wide factors.
    SmallVector<size_t> order = llvm::to_vector(llvm::seq(states.size()));
    std::stable_partition(order.begin(), order.end(), [&](size_t n) {
      return !isSumOfProducts(states[n].reduction, terms[n]) || !contractedAxis(terms[n]) ||
             llvm::any_of(states.drop_front(n + 1),
                          [&](const Running &s) { return reads(s, states[n].state); });
    });
    SmallVector<Value> updated(states.size());
    for (size_t n : order) {
      Value after = emitUpdate(states[n], shapes[n], terms[n], old[n], inside);
      if (hasPoints)
        after = builder.map(Kind::Where, {hasPoints, after, old[n]});
      updated[n] = conform(after, shapes[n]);
      if (states[n].state)
        emitter.bind(states[n].state, after);
    }
    return updated;
  }

  Emitter &emitter;
  TileBuilder &builder;
  const Iteration &iteration;
  ArrayRef<Running> states;
  Axes reduced;
  bool isOneTrip;
  SmallVector<Shape> shapes;
};

} // namespace

SmallVector<Value> Emitter::emitReductions(const Iteration &iteration, ArrayRef<Running> states) {
  Scope scope(*this);
  return Reductions(*this, iteration, states).emit();
}

} // namespace nautilus::tiling

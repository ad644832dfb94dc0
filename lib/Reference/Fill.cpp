// The loops. A table's body is a list of steps, and each step is carried out for a run of consecutive values
// of the innermost index, which spreads the cost of interpreting it.
#include "Arithmetic.h"
#include "Plan.h"

#include <deque>
#include <numeric>

using namespace mlir;

namespace nautilus::reference {
namespace {

constexpr int64_t kLongestRun = 128;

/// A node, and its values along the current run. One that does not read the innermost index has a single
/// value.
struct Step {
  Expr node;
  Kind kind;
  SmallVector<Step *, 3> operands;
  bool varies = false, isReal = false;
  /// Set where an integer is promoted: both arrays are then filled.
  bool isReadAsReal = false;
  const Array *tensor = nullptr;
  const int64_t *position = nullptr;
  std::vector<double> reals;
  std::vector<int64_t> integers;

  double real(int64_t at) const { return reals[at * varies]; }
  int64_t integer(int64_t at) const { return integers[at * varies]; }
};

void read(Step &step, int64_t length) {
  // An offset stays negative once a subscript is outside.
  int64_t offsets[kLongestRun], base = 0, stride = 1;
  std::fill_n(offsets, length, 0);
  bool isOutside = step.tensor->size() == 0;
  for (size_t dimension = step.operands.size(); dimension-- > 0 && !isOutside;) {
    const Step &subscript = *step.operands[dimension];
    int64_t extent = step.tensor->shape[dimension];
    auto isInside = [&](int64_t at) { return at >= 0 && at < extent; };
    if (subscript.varies)
      for (int64_t i = 0; i < length; ++i)
        offsets[i] =
            isInside(subscript.integers[i]) ? offsets[i] + subscript.integers[i] * stride : INT64_MIN;
    else if (isInside(subscript.integers[0]))
      base += subscript.integers[0] * stride;
    else
      isOutside = true;
    stride *= extent;
  }
  auto gather = [&](auto *to, const auto *from) {
    for (int64_t i = 0; i < length; ++i)
      to[i] = isOutside || offsets[i] < 0 ? 0 : from[base + offsets[i]];
  };
  if (step.isReal)
    gather(step.reals.data(), step.tensor->reals.data());
  else
    gather(step.integers.data(), step.tensor->integers.data());
}

void select(Step &step, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    const Step &chosen = *step.operands[step.operands[0]->integer(i) ? 1 : 2];
    if (step.isReal)
      step.reals[i] = chosen.real(i);
    else
      step.integers[i] = chosen.integer(i);
  }
}

void convert(Step &step, int64_t length) {
  const Step &from = *step.operands[0];
  Element element = step.node.element();
  for (int64_t i = 0; i < length; ++i) {
    if (step.isReal)
      step.reals[i] = roundToReal(from.real(i), element);
    else
      step.integers[i] =
          from.isReal ? roundToInteger(from.real(i), element) : saturate(from.integer(i), element);
  }
}

void apply(Step &step, int64_t length) {
  const Step &a = *step.operands.front(), &b = *step.operands.back();
  auto map = [&](auto function, const auto *x, const auto *y) {
    int64_t strideX = a.varies, strideY = b.varies;
    auto into = [&](auto *results) {
      for (int64_t i = 0; i < length; ++i)
        results[i] = function(x[i * strideX], y[i * strideY]);
    };
    if constexpr (std::is_same_v<decltype(function(*x, *y)), double>)
      into(step.reals.data());
    else
      into(step.integers.data());
  };
  if (step.isReal || a.isReal || b.isReal)
    withRealFunction(step.kind, [&](auto function) { map(function, a.reals.data(), b.reals.data()); });
  else
    withIntegerFunction(step.kind,
                        [&](auto function) { map(function, a.integers.data(), b.integers.data()); });
}

/// An expression without reductions, as steps in order.
class Body {
public:
  Body(Expr root, ArrayRef<Expr> loops, const int64_t *position, DictionaryAttr sizes,
       function_ref<const Array &(Expr)> find) {
    DenseMap<Expr, Step *> known;
    auto add = [&](auto &self, Expr node) -> Step * {
      if (Step *step = known.lookup(node))
        return step;
      Step step{node, node.kind()};
      if (!node.is(Kind::Index))
        for (Expr operand : node.operands().drop_front(node.is(Kind::Read)))
          step.operands.push_back(self(self, operand));
      step.varies = !loops.empty() && node.dependsOn(loops.back());
      step.isReal = node.domain() == Domain::Real;
      step.reals.resize(step.varies ? kLongestRun : 1, node.asReal().value_or(0));
      step.integers.resize(step.reals.size(),
                           node.is(Kind::Size) ? extentOf(node, sizes) : node.asInteger().value_or(0));
      if (node.is(Kind::Read))
        step.tensor = &find(node.tensor());
      else if (node.is(Kind::Index))
        step.position = position + (llvm::find(loops, node) - loops.begin());
      else if (step.isReal || llvm::any_of(step.operands, [](Step *operand) { return operand->isReal; }))
        for (Step *operand : step.operands)
          operand->isReadAsReal = !operand->isReal;
      return known[node] = &steps.emplace_back(std::move(step));
    };
    add(add, root);
  }

  /// For `length` values of the innermost index, from where it stands.
  const Step &evaluate(int64_t length) {
    for (Step &step : steps) {
      int64_t count = step.varies ? length : 1;
      if (step.kind == Kind::Index)
        std::iota(step.integers.begin(), step.integers.begin() + count, *step.position);
      else if (step.kind == Kind::Read)
        read(step, count);
      else if (step.kind == Kind::Where)
        select(step, count);
      else if (step.kind == Kind::Cast)
        convert(step, count);
      else if (isElementwise(step.kind))
        apply(step, count);
      if (step.isReadAsReal)
        std::copy_n(step.integers.begin(), count, step.reals.begin());
    }
    return steps.back();
  }

private:
  std::deque<Step> steps;
};

/// Reduces values of type T, one at a time.
template <typename T>
struct Reducer {
  static constexpr bool kIsReal = std::is_same_v<T, double>;
  using Limits = std::numeric_limits<T>;

  explicit Reducer(Kind kind) : kind(kind), value(kind == Kind::Prod || kind == Kind::All) {
    if (kind == Kind::MaxOf)
      value = kIsReal ? -Limits::infinity() : Limits::min();
    if (kind == Kind::MinOf)
      value = kIsReal ? Limits::infinity() : Limits::max();
  }

  void add(const T *terms, int64_t stride, int64_t length) {
    auto fold = [&](auto combine) {
      T total = value;
      for (int64_t i = 0; i < length; ++i)
        total = combine(total, terms[i * stride]);
      value = total;
    };
    if (kind == Kind::Argmax || kind == Kind::Argmin) {
      for (int64_t i = 0; i < length; ++i)
        consider(terms[i * stride]);
    } else if constexpr (kIsReal) {
      withRealFunction(combiner(), fold);
    } else {
      withIntegerFunction(combiner(), fold);
    }
  }

  void consider(T term) {
    bool isBetter = std::isnan(term) || (kind == Kind::Argmax ? term > value : term < value);
    if (best < 0 || (isBetter && !std::isnan(value)))
      std::tie(value, best) = std::pair(term, seen);
    ++seen;
  }

  Kind combiner() const {
    // clang-format off
    switch (kind) {
    case Kind::Prod:  return Kind::Mul;
    case Kind::MaxOf: return Kind::Max;
    case Kind::MinOf: return Kind::Min;
    case Kind::Any:   return Kind::Or;
    case Kind::All:   return Kind::And;
    default:          return Kind::Add;
    }
    // clang-format on
  }

  Kind kind;
  T value;
  int64_t best = -1, seen = 0;
};

/// Calls `visit` at each point of a box, in row-major order.
void forEachPoint(ArrayRef<int64_t> extents, int64_t *position, function_ref<void()> visit) {
  if (extents.empty())
    return visit();
  for (*position = 0; *position < extents[0]; ++*position)
    forEachPoint(extents.drop_front(), position + 1, visit);
}

/// The same for each run of points along the last dimension; `visit` is told its length.
void forEachRun(ArrayRef<int64_t> extents, int64_t *position, function_ref<void(int64_t)> visit) {
  if (extents.empty())
    return visit(1);
  if (llvm::is_contained(extents, 0))
    return;
  int64_t &last = position[extents.size() - 1];
  forEachPoint(extents.drop_back(), position, [&] {
    for (last = 0; last < extents.back(); last += kLongestRun)
      visit(std::min(kLongestRun, extents.back() - last));
  });
}

/// T is the type of the body's values.
template <typename T>
void fillFrom(const Table &table, Body &body, ArrayRef<int64_t> reduced, int64_t *position, Array &array) {
  auto valuesOf = [](auto &holder) -> auto & {
    if constexpr (std::is_same_v<T, double>)
      return holder.reals;
    else
      return holder.integers;
  };
  auto &values = valuesOf(array);
  if (table.binders.empty()) {
    forEachRun(array.shape, position, [&](int64_t length) {
      const Step &result = body.evaluate(length);
      for (int64_t i = 0; i < length; ++i)
        values.push_back(valuesOf(result)[i * result.varies]);
    });
    for (size_t row = 0; table.reduction == Kind::Cumsum && row < values.size(); row += array.shape.back()) {
      Reducer<T> running(Kind::Sum);
      for (T &value : MutableArrayRef(values).slice(row, array.shape.back())) {
        running.add(&value, 0, 1);
        value = running.value;
      }
    }
    return;
  }
  forEachPoint(array.shape, position, [&] {
    Reducer<T> reducer(*table.reduction);
    forEachRun(reduced, position + array.shape.size(), [&](int64_t length) {
      const Step &term = body.evaluate(length);
      reducer.add(valuesOf(term).data(), term.varies, length);
    });
    if (table.reduction == Kind::Argmax || table.reduction == Kind::Argmin)
      array.integers.push_back(reducer.best);
    else
      values.push_back(reducer.value);
  });
}

} // namespace

Array fill(const Table &table, DictionaryAttr sizes, function_ref<const Array &(Expr)> find) {
  Array array{table.tensor.element(), shapeOf(table.tensor, sizes)};
  auto count = static_cast<size_t>(elementsOf(table.tensor, sizes));
  if (count == 0)
    return array;
  isReal(array.element) ? array.reals.reserve(count) : array.integers.reserve(count);

  SmallVector<Expr> loops = table.indices;
  loops.append(table.binders);
  auto reduced =
      llvm::map_to_vector(table.binders, [&](Expr index) { return extentOf(index.bound(), sizes); });
  std::vector<int64_t> position(loops.size());
  Body body(table.body, loops, position.data(), sizes, find);
  if (table.body.domain() == Domain::Real)
    fillFrom<double>(table, body, reduced, position.data(), array);
  else
    fillFrom<int64_t>(table, body, reduced, position.data(), array);
  return array;
}

} // namespace nautilus::reference

#include "Evaluator.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"

#include "mlir/IR/Builders.h"

#include <gtest/gtest.h>

#include <random>

using namespace mlir;

namespace nautilus::fusion {
namespace {

struct Value {
  double real = 0;
  int64_t integer = 0;
};

Value fromInteger(int64_t value) { return {static_cast<double>(value), value}; }

class Evaluator {
public:
  Evaluator(ProgramOp program, DictionaryAttr sizes, reference::Inputs inputs, unsigned seed)
      : tensors(std::move(inputs)), context(program.getContext()), sizes(sizes), real(realElementOf(program)),
        random(seed) {}

  void run(const Kernel &kernel) {
    // What is there already is being updated, in part.
    std::map<std::string, std::vector<bool>> written;
    for (const Store &store : kernel.stores) {
      auto [place, isNew] = tensors.try_emplace(store.tensor.label().str());
      if (!isNew)
        continue;
      reference::Array &array = place->second;
      array.element = store.tensor.element();
      size_t size = 1;
      for (Expr dimension : store.tensor.shape())
        size *= array.shape.emplace_back(extentOf(dimension));
      isReal(array.element) ? array.reals.resize(size, NAN) : array.integers.resize(size, -1);
      written[place->first].resize(size);
    }
    for (int64_t step = 1, last = kernel.steps ? extentOf(kernel.steps) : 1; step <= last; ++step) {
      NamedAttrList all(sizes);
      all.set(kStepSize, Builder(context).getI64IntegerAttr(step));
      sizes = all.getDictionary(context);
      forEachPoint(kernel.parallel, [&] {
        for (const Loop &loop : kernel.loops)
          run(loop);
        for (const Store &store : kernel.stores)
          run(store, written[store.tensor.label().str()]);
      });
    }
    for (auto &[name, marks] : written)
      EXPECT_FALSE(llvm::is_contained(marks, false)) << name << " is not all written";
  }

  reference::Inputs tensors;

private:
  int64_t extentOf(Expr bound) const { return std::max<int64_t>(0, *evaluateSizes(bound, sizes)); }

  void forEachPoint(ArrayRef<Expr> indices, function_ref<void()> visit) {
    if (indices.empty())
      return visit();
    EXPECT_FALSE(bound.contains(indices[0])) << indices[0].label().str() << " is shadowed";
    for (int64_t value = 0, end = extentOf(indices[0].bound()); value < end; ++value) {
      bound[indices[0]] = fromInteger(value);
      forEachPoint(indices.drop_front(), visit);
    }
    bound.erase(indices[0]);
  }

  void run(const Loop &loop) {
    for (const State &state : loop.states)
      bound[state.value] = of(identityOf(state.reduction, state.value.domain(), context));
    Expr first = loop.indices[0];
    int64_t end = loop.end ? of(loop.end).integer : extentOf(first.bound());
    for (int64_t begin = loop.begin ? of(loop.begin).integer : 0, next = 0; begin < end; begin = next) {
      next = std::min<int64_t>(end, begin + 1 + static_cast<int64_t>(random() % 4));
      bool skips = loop.live && random() % 2;
      for (const State &state : loop.states)
        bound[previousOf(state.value)] = bound.lookup(state.value);
      for (const State &state : loop.states) {
        Value total = of(state.repair ? state.repair : previousOf(state.value));
        for (int64_t position = begin; position < next; ++position) {
          bound[first] = fromInteger(position);
          forEachPoint(ArrayRef(loop.indices).drop_front(), [&] {
            if (!skips || of(loop.live).integer)
              total =
                  apply(combinerOf(state.reduction), state.value.domain(), false, {total, of(state.term)});
          });
        }
        bound.erase(first);
        bound[state.value] = total;
      }
    }
  }

  static std::optional<size_t> offsetOf(const reference::Array &array, ArrayRef<Value> subscripts) {
    size_t offset = 0;
    for (auto [subscript, extent] : llvm::zip_equal(subscripts, array.shape)) {
      if (subscript.integer < 0 || subscript.integer >= extent)
        return std::nullopt;
      offset = offset * extent + subscript.integer;
    }
    return offset;
  }

  static Value convert(Value value, Domain from, Element to) {
    if (isReal(to))
      return {reference::roundToReal(value.real, to)};
    return fromInteger(from == Domain::Real || to == Element::I1 ? reference::roundToInteger(value.real, to)
                                                                 : reference::saturate(value.integer, to));
  }

  void run(const Store &store, std::vector<bool> &written) {
    reference::Array &array = tensors.at(store.tensor.label().str());
    if (store.carried)
      bound[store.carried] = {};
    forEachPoint(store.serial, [&] {
      std::optional<size_t> offset =
          offsetOf(array, llvm::map_to_vector(store.subscripts, [&](Expr e) { return of(e); }));
      Value value = of(store.value);
      if (store.carried)
        bound[store.carried] = store.next ? of(store.next) : value;
      if (!offset)
        return;
      value = convert(value, store.value.domain(), array.element);
      isReal(array.element) ? void(array.reals[*offset] = value.real)
                            : void(array.integers[*offset] = value.integer);
      if (!written.empty())
        written[*offset] = true;
    });
    if (store.carried)
      bound.erase(store.carried);
  }

  Value apply(Kind kind, Domain domain, bool comparesReals, ArrayRef<Value> operands) const {
    if (domain == Domain::Real || comparesReals) {
      double value = evaluateReal(kind, llvm::map_to_vector(operands, [](Value v) { return v.real; }));
      return domain == Domain::Real ? rounded(value) : fromInteger(value != 0);
    }
    Exprs constants =
        llvm::map_to_vector(operands, [&](Value v) { return Expr::integer(context, v.integer); });
    return fromInteger(*evaluateSizes(Expr::apply(kind, constants), {}));
  }

  Value rounded(double value) const { return {real == Element::F32 ? static_cast<float>(value) : value}; }

  Value of(Expr root) {
    llvm::SmallDenseMap<Expr, Value, 32> known;
    auto visit = [&](auto &self, Expr node) -> Value {
      if (auto found = known.find(node); found != known.end())
        return found->second;
      Value value = compute(node, [&](Expr operand) { return self(self, operand); });
      return known[node] = value;
    };
    return visit(visit, root);
  }

  Value compute(Expr node, function_ref<Value(Expr)> valueOf) {
    switch (node.kind()) {
    case Kind::Bool:
    case Kind::Int:
    case Kind::Size:
      return fromInteger(*evaluateSizes(node, sizes));
    case Kind::Real:
      return rounded(*node.asReal());
    case Kind::Index:
    case Kind::State:
    case Kind::Previous:
      EXPECT_TRUE(bound.contains(node)) << node.label().str() << " is not in scope";
      return bound.lookup(node);
    case Kind::Read: {
      if (auto carried = bound.find(node.tensor()); carried != bound.end())
        return carried->second;
      const reference::Array &array = tensors.at(node.tensor().label().str());
      std::optional<size_t> offset = offsetOf(array, llvm::map_to_vector(node.subscripts(), valueOf));
      return !offset                 ? Value{}
             : isReal(array.element) ? Value{array.reals[*offset]}
                                     : fromInteger(array.integers[*offset]);
    }
    case Kind::Cast:
      return convert(valueOf(node.operand(0)), node.operand(0).domain(), node.element());
    case Kind::Exact:
    case Kind::Argmax:
    case Kind::Argmin:
    case Kind::Cumsum:
      ADD_FAILURE() << nameOf(node.kind()).str() << " reached a kernel";
      return {};
    default:
      break;
    }
    if (!isReduction(node.kind())) {
      bool hasReals = llvm::any_of(node.operands(), [](Expr e) { return e.domain() == Domain::Real; });
      return apply(node.kind(), node.domain(), hasReals, llvm::map_to_vector(node.operands(), valueOf));
    }
    Value total = of(identityOf(node.kind(), node.domain(), context));
    forEachPoint(node.binders(), [&] {
      total = apply(combinerOf(node.kind()), node.domain(), false, {total, of(node.body())});
    });
    return total;
  }

  MLIRContext *context;
  DictionaryAttr sizes;
  Element real;
  std::mt19937 random;
  DenseMap<Expr, Value> bound;
};

} // namespace

reference::Inputs evaluateKernels(ProgramOp program, DictionaryAttr sizes, reference::Inputs inputs,
                                  unsigned seed) {
  Evaluator evaluator(program, sizes, std::move(inputs), seed);
  for (const Kernel &kernel : kernelsOf(program))
    evaluator.run(kernel);
  return std::move(evaluator.tensors);
}

} // namespace nautilus::fusion

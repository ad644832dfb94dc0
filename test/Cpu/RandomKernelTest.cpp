// Random tile kernels on small whole numbers, where every order of summation gives the same bits. They reach
// the layouts, overwritten tiles and edges that the tiler's own kernels seldom do.
#include "Harness.h"
#include "Interpreter.h"

#include <deque>
#include <gtest/gtest.h>
#include <random>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;
using namespace nautilus;
using namespace nautilus::test;
using tile::Axes;
using tile::Axis;

namespace {

constexpr int64_t kTasks = 2;

class Generator {
public:
  Generator(Kernel &kernel, unsigned seed) : kernel(kernel), random(seed) {
    for (StringRef name : {"a", "b", "c"})
      axes.push_back({kernel.getStringAttr(name), pick<int64_t>({2, 5, 8, 16, 19, 32})});
    axes[below(3)].extent = pick<int64_t>({7, 48, 70, 128});
    counters = {kernel.task()};
    grow(7);
    for (Value value : ArrayRef(values).take_back(3))
      store(value);
  }

  int64_t below(int64_t n) { return static_cast<int64_t>(random() % n); }

private:
  template <typename T>
  T pick(ArrayRef<T> choices) {
    return choices[below(std::ssize(choices))];
  }

  Axes someAxes() {
    Axes some = axes;
    for (size_t i = 1; i < some.size(); ++i)
      std::swap(some[i], some[below(i + 1)]);
    some.resize(pick<size_t>({0, 1, 1, 2, 2, 2, 2, 3}));
    return some;
  }

  Type real(ArrayRef<Axis> over) { return tile::tileOf(over, kernel.getF32Type()); }
  Value iota(Axis axis) { return tile::IotaOp::create(kernel, tile::tileOf(axis, kernel.getI64Type())); }
  Value nearCounter() { return kernel.map(Kind::Add, {pick<Value>(counters), kernel.integer(below(3) - 1)}); }
  Value any() {
    return values.empty() ? load(someAxes()) : pick(ArrayRef(values).take_back(below(2) ? 2 : 9));
  }

  Value load(ArrayRef<Axis> over) {
    SmallVector<Value> offsets;
    SmallVector<StringRef> along;
    SmallVector<int64_t> shape;
    for (Axis axis : over) {
      bool gathers = !below(8);
      Value offset = nearCounter();
      offsets.push_back(gathers ? kernel.map(Kind::Sub, {kernel.integer(axis.extent), iota(axis)}) : offset);
      along.push_back(gathers ? "" : axis.name.getValue());
      shape.push_back(axis.extent + pick<int64_t>({-2, 0, 1, 3, 20}));
    }
    if (!below(3)) {
      int64_t place = below(std::ssize(shape) + 1);
      offsets.insert(offsets.begin() + place, nearCounter());
      along.insert(along.begin() + place, "");
      shape.insert(shape.begin() + place, 3);
    }
    Element element = pick<Element>({Element::F32, Element::F32, Element::I8, Element::I64});
    return kernel.cast(tile::LoadOp::create(kernel, tile::tileOf(over, typeOf(element, context())),
                                            kernel.input(element, shape), offsets,
                                            kernel.getStrArrayAttr(along)),
                       Element::F32);
  }

  void store(Value value) {
    Axes over(tile::axesOf(value));
    if (below(2))
      std::reverse(over.begin(), over.end());
    SmallVector<Value> offsets = {kernel.task()};
    SmallVector<StringRef> along = {""};
    SmallVector<int64_t> shape = {kTasks};
    for (Axis axis : over) {
      bool scatters = !below(8);
      Value offset = nearCounter();
      offsets.push_back(scatters ? kernel.map(Kind::Sub, {kernel.integer(axis.extent), iota(axis)}) : offset);
      along.push_back(scatters ? "" : axis.name.getValue());
      shape.push_back(axis.extent + below(3));
    }
    Value mask =
        below(3) ? nullptr : kernel.map(Kind::Less, {load(ArrayRef(over).take_front(below(3))), load({})});
    tile::StoreOp::create(kernel, kernel.output(Element::F32, shape), offsets, kernel.getStrArrayAttr(along),
                          value, mask);
  }

  /// A recent value of the type if there is one, else one cut or spread to fit.
  Value ofType(Type type) {
    for (Value value : llvm::reverse(values))
      if (value.getType() == type && below(3))
        return value;
    Value value = any();
    Axes shared(tile::axesOf(value));
    llvm::erase_if(shared, [&](Axis axis) { return !llvm::is_contained(tile::axesOf(type), axis); });
    if (shared.size() < tile::axesOf(value).size())
      value = tile::ReduceOp::create(kernel, real(shared), pick<Kind>({Kind::Sum, Kind::MaxOf}), value);
    return value.getType() == type ? value : tile::BroadcastOp::create(kernel, type, value);
  }

  Value dot() {
    Axis contracted = pick<Axis>(axes);
    auto factor = [&] {
      Axes over = someAxes();
      over.truncate(std::min<size_t>(over.size(), 2));
      over.push_back(contracted);
      return below(2) ? ofType(real(over)) : load(tile::axesOf(real(over)));
    };
    Value lhs = factor(), rhs = factor();
    Axes kept = tile::allAxesOf({lhs, rhs});
    llvm::erase(kept, contracted);
    return tile::DotOp::create(kernel, real(kept), lhs, rhs, ofType(real(kept)));
  }

  void fillBlock(Block *block, ValueRange arguments, TypeRange yielded) {
    OpBuilder::InsertionGuard guard(kernel);
    kernel.setInsertionPointToEnd(block);
    size_t outer = values.size();
    llvm::append_range(values, arguments);
    ++depth;
    grow(below(4));
    --depth;
    scf::YieldOp::create(kernel, llvm::map_to_vector(yielded, [&](Type type) { return ofType(type); }));
    values.truncate(outer);
  }

  void addRegion(bool isLoop) {
    SmallVector<Value> start = {any(), any()};
    start.push_back(ofType(start[0].getType()));
    Operation *op = nullptr;
    if (isLoop) {
      Value zero = kernel.integer(0), one = kernel.integer(1), end = nearCounter();
      auto loop = scf::ForOp::create(kernel, zero, kernel.map(Kind::Add, {end, one}), one, start);
      counters.push_back(loop.getInductionVar());
      fillBlock(loop.getBody(), loop.getRegionIterArgs(), loop.getResultTypes());
      counters.pop_back();
      op = loop;
    } else {
      Value condition = kernel.map(Kind::Less, {kernel.integer(0), pick<Value>(counters)});
      auto branch = scf::IfOp::create(kernel, ValueRange(start).getTypes(), condition, true);
      fillBlock(branch.thenBlock(), {}, branch.getResultTypes());
      fillBlock(branch.elseBlock(), {}, branch.getResultTypes());
      op = branch;
    }
    llvm::append_range(values, op->getResults());
  }

  void grow(int64_t steps) {
    while (steps--) {
      int64_t choice = below(depth < 2 ? 12 : 9);
      Value a = any(), b = any();
      if (choice == 0)
        values.push_back(load(someAxes()));
      else if (choice == 1)
        values.push_back(kernel.map(Kind::Sub, {a, kernel.cast(iota(pick<Axis>(axes)), Element::F32)}));
      else if (choice == 2)
        values.push_back(kernel.map(Kind::Where, {kernel.map(Kind::Less, {a, b}), any(), a}));
      else if (choice == 3)
        values.push_back(ofType(real(someAxes())));
      else if (choice <= 6)
        values.push_back(kernel.map(pick<Kind>({Kind::Add, Kind::Sub, Kind::Mul, Kind::Min}), {a, b}));
      else if (choice <= 8)
        values.push_back(dot());
      else
        addRegion(choice <= 10);
    }
  }

  Kernel &kernel;
  std::mt19937 random;
  Axes axes;
  SmallVector<Value> values, counters;
  int depth = 0;
};

/// A tensor against a page that may not be touched, at its start or its end.
class Guarded {
public:
  Guarded(Expr tensor, ArrayRef<double> contents, bool reversed, bool atEnd) : element(tensor.element()) {
    int64_t page = sysconf(_SC_PAGESIZE), used = std::ssize(contents) * bytesOf(element);
    bytes = llvm::alignTo(used, page) + 2 * page;
    mapped = static_cast<char *>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapped + page, bytes - 2 * page, PROT_READ | PROT_WRITE);
    char *first = atEnd ? mapped + bytes - page - used : mapped + page;
    int64_t stride = reversed ? -1 : 1;
    argument.data = reversed ? first + used - bytesOf(element) : first;
    for (auto [i, value] : llvm::enumerate(contents))
      put(static_cast<int64_t>(i) * stride, value);
    for (Expr extent : llvm::reverse(tensor.shape()))
      argument.strides.insert(argument.strides.begin(), std::exchange(stride, stride * *extent.asInteger()));
  }
  Guarded(const Guarded &) = delete;
  ~Guarded() { munmap(mapped, bytes); }

  test::Argument argument;

private:
  void put(int64_t position, double value) {
    if (element == Element::F32)
      static_cast<float *>(argument.data)[position] = static_cast<float>(value);
    else if (element == Element::I8)
      static_cast<int8_t *>(argument.data)[position] = static_cast<int8_t>(value);
    else
      static_cast<int64_t *>(argument.data)[position] = static_cast<int64_t>(value);
  }

  Element element;
  char *mapped;
  int64_t bytes;
};

/// False if the kernel's values grew too large to compare.
bool check(const std::string &target, unsigned seed) {
  bool aligned = seed % 5 < 3;
  Kernel kernel(target, kTasks, aligned);
  Generator generator(kernel, seed);
  Contents contents;
  std::deque<Guarded> memory;
  std::vector<test::Argument> arguments;
  for (Expr tensor : llvm::concat<Expr>(kernel.inputs, kernel.outputs)) {
    int64_t count = 1;
    for (Expr extent : tensor.shape())
      count *= *extent.asInteger();
    std::vector<double> &elements = contents[tensor];
    std::generate_n(std::back_inserter(elements), count, [&] { return generator.below(5) - 2; });
    bool reversed = !aligned && llvm::is_contained(kernel.inputs, tensor) && !generator.below(3);
    arguments.push_back(memory.emplace_back(tensor, elements, reversed, generator.below(4)).argument);
  }
  if (!interpret(kernel.op, contents))
    return false;
  std::string text;
  llvm::raw_string_ostream(text) << *kernel.op;
  kernel.run(arguments, 2);
  for (auto [tensor, result] :
       llvm::zip_equal(kernel.outputs, ArrayRef(arguments).drop_front(kernel.inputs.size())))
    EXPECT_TRUE(std::ranges::equal(contents[tensor],
                                   std::span(static_cast<float *>(result.data), contents[tensor].size())))
        << tensor.label().str() << " differs for seed " << seed << " on " << target << ":\n"
        << text;
  return true;
}

TEST(RandomKernels, MatchTheInterpreter) {
  const char *full = std::getenv("NAUTILUS_FULL");
  unsigned cases = full && std::string_view(full) == "1" ? 600 : 120, compared = 0;
  std::vector<std::string> targets = runnableTargets();
  for (unsigned seed = 0; seed < cases && !HasFailure(); ++seed)
    compared += check(targets[seed % targets.size()], seed);
  EXPECT_GT(compared, cases / 2);
}

} // namespace

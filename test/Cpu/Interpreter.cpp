#include "Interpreter.h"

#include "nautilus/Analysis/Simplify.h"

using namespace mlir;

namespace nautilus::test {
namespace {

using Tile = std::vector<double>;

class Interpreter {
public:
  explicit Interpreter(Contents &tensors) : tensors(tensors) {}

  std::vector<Tile> run(Block &block, ArrayRef<Tile> arguments) {
    bind(block.getArguments(), arguments);
    for (Operation &op : block) {
      if (op.hasTrait<OpTrait::IsTerminator>())
        return tilesOf(op.getOperands());
      bind(op.getResults(), run(&op));
    }
    return {};
  }

  bool isExact = true;

private:
  void bind(ValueRange names, ArrayRef<Tile> values) {
    for (auto [name, value] : llvm::zip_equal(names, values))
      tiles[name] = value;
  }

  std::vector<Tile> tilesOf(ValueRange names) {
    std::vector<Tile> found;
    for (Value name : names)
      found.push_back(tiles[name]);
    return found;
  }

  void forEachPoint(ArrayRef<tile::Axis> axes, function_ref<void()> body) {
    if (axes.empty())
      return body();
    for (int64_t i = 0; i < axes[0].extent; ++i) {
      point[axes[0].name] = i;
      forEachPoint(axes.drop_front(), body);
    }
  }

  double at(Value value) {
    int64_t position = 0;
    for (tile::Axis axis : tile::axesOf(value))
      position = position * axis.extent + point[axis.name];
    return tiles[value][position];
  }

  template <typename Access>
  double *addressOf(Access op) {
    int64_t position = 0;
    for (auto [offset, name, dimension] :
         llvm::zip_equal(op.getOffsets(), op.getAlong(), op.getTensor().shape())) {
      int64_t subscript = static_cast<int64_t>(at(offset)) + point.lookup(cast<StringAttr>(name));
      if (subscript < 0 || subscript >= *dimension.asInteger())
        return nullptr;
      position = position * *dimension.asInteger() + subscript;
    }
    return &tensors[op.getTensor()][position];
  }

  double exact(double value) {
    isExact &= std::abs(value) < 1 << 16;
    return value;
  }

  double elementOf(Operation *op) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
      auto real = dyn_cast<FloatAttr>(constant.getValue());
      return real ? real.getValueAsDouble() : cast<IntegerAttr>(constant.getValue()).getInt();
    }
    if (auto iota = dyn_cast<tile::IotaOp>(op))
      return point[tile::axesOf(iota)[0].name];
    if (auto load = dyn_cast<tile::LoadOp>(op))
      return addressOf(load) ? *addressOf(load) : 0;
    if (auto map = dyn_cast<tile::MapOp>(op))
      return evaluateReal(map.getFunction(),
                          llvm::map_to_vector(map.getInputs(), [&](Value v) { return at(v); }));
    if (auto dot = dyn_cast<tile::DotOp>(op)) {
      double sum = at(dot.getAccumulator());
      forEachPoint(dot.getContractedAxis(), [&] { sum = exact(sum + at(dot.getLhs()) * at(dot.getRhs())); });
      return sum;
    }
    if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
      tile::Axes axes(tile::axesOf(reduce.getInput()));
      llvm::erase_if(axes, [&](tile::Axis axis) { return llvm::is_contained(tile::axesOf(reduce), axis); });
      std::optional<double> all;
      forEachPoint(axes, [&] {
        double term = at(reduce.getInput());
        all = all ? exact(evaluateReal(combinerOf(reduce.getReduction()), {*all, term})) : term;
      });
      return *all;
    }
    return at(op->getOperand(0));
  }

  std::vector<Tile> run(Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      std::vector<Tile> carried = tilesOf(loop.getInitArgs());
      for (auto i = static_cast<int64_t>(at(loop.getLowerBound())); i < at(loop.getUpperBound()); ++i) {
        carried.insert(carried.begin(), Tile{static_cast<double>(i)});
        carried = run(*loop.getBody(), carried);
      }
      return carried;
    }
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return run(at(branch.getCondition()) ? *branch.thenBlock() : *branch.elseBlock(), {});
    if (auto store = dyn_cast<tile::StoreOp>(op)) {
      forEachPoint(tile::axesOf(store.getValue()), [&] {
        if (double *address = addressOf(store); address && (!store.getMask() || at(store.getMask())))
          *address = at(store.getValue());
      });
      return {};
    }
    Tile result;
    forEachPoint(tile::axesOf(op->getResult(0)), [&] { result.push_back(exact(elementOf(op))); });
    return {result};
  }

  Contents &tensors;
  DenseMap<Value, Tile> tiles;
  llvm::SmallDenseMap<StringAttr, int64_t, 8> point;
};

} // namespace

bool interpret(tile::KernelOp kernel, Contents &tensors) {
  Interpreter interpreter(tensors);
  for (int64_t task = 0; task < *kernel.getTasks().asInteger(); ++task)
    interpreter.run(*kernel.getBody(), Tile{static_cast<double>(task)});
  return interpreter.isExact;
}

} // namespace nautilus::test

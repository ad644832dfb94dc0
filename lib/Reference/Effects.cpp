// Updates, a point at a time, and recurrences, a step at a time.
#include "Plan.h"

#include <cmath>

using namespace mlir;

namespace nautilus::reference {

void Plan::update(Expr tensor, ArrayRef<Expr> indices, ArrayRef<Expr> subscripts, Expr value) {
  auto tabulated = [&](Expr expr) {
    Expr table = newTensor(expr.domain(), indices);
    define(table, indices, expr);
    return Expr::read(table, indices);
  };
  Expr element = Expr::read(tensor, llvm::map_to_vector(subscripts, tabulated));
  Expr body = Expr::apply(Kind::Equal, {element, tabulated(Expr::cast(tensor.element(), value))});
  tables.push_back({.tensor = tensor, .indices = llvm::to_vector(indices), .body = body, .isUpdate = true});
}

Array Plan::scatter(const Table &table, Find find) const {
  Array array = find(table.tensor);
  const Array &values = find(table.body.operand(1).tensor());
  auto subscripts = llvm::map_to_vector(table.body.operand(0).subscripts(),
                                        [&](Expr read) { return &find(read.tensor()); });
  std::vector<bool> isWritten(array.size());
  for (size_t point = 0; point < values.size(); ++point) {
    int64_t place = 0;
    for (auto [subscript, extent] : llvm::zip_equal(subscripts, array.shape)) {
      const int64_t at = subscript->integers[point];
      place = place < 0 || at < 0 || at >= extent ? -1 : place * extent + at;
    }
    if (place < 0)
      continue;
    auto write = [&](auto &to, auto from) {
      collisions += isWritten[place] && to != from && !(std::isnan(to) && std::isnan(from));
      to = from;
    };
    isReal(array.element) ? write(array.reals[place], values.reals[point])
                          : write(array.integers[place], values.integers[point]);
    isWritten[place] = true;
  }
  return array;
}

static Expr stepCounter(MLIRContext *context) { return Expr::tensor(context, "#step", Element::I64, {}); }

void Plan::recur(Expr tensor, ArrayRef<Expr> indices, Expr along, Expr value) {
  Table table{.tensor = tensor, .indices = llvm::to_vector(indices), .body = value};
  table.along = llvm::find(indices, along) - indices.begin();
  auto others = llvm::filter_to_vector(indices, [&](Expr index) { return index != along; });
  auto step = std::make_shared<Plan>(sizes);
  table.slice = step->newTensor(value.domain(), others);
  step->define(table.slice, others,
               substitute(value, along, Expr::read(stepCounter(tensor.getContext()), {})));
  step->finish(table.slice);
  table.step = step;
  tables.push_back(table);
}

Array Plan::walk(const Table &table, Find find) const {
  Array array{table.tensor.element(), shapeOf(table.tensor, sizes)}, counter{Element::I64, {}, {}, {0}};
  const auto count = static_cast<size_t>(elementsOf(table.tensor, sizes));
  isReal(array.element) ? array.reals.resize(count) : array.integers.resize(count);
  const int64_t steps = count ? array.shape[table.along] : 0;
  int64_t inner = 1;
  for (int64_t extent : ArrayRef(array.shape).drop_front(table.along + 1))
    inner *= count ? extent : 1;
  for (int64_t &step = counter.integers[0]; step < steps; ++step) {
    DenseMap<Expr, Array> made = table.step->runOver([&](Expr tensor) -> const Array & {
      return tensor == table.tensor                       ? array
             : tensor == stepCounter(tensor.getContext()) ? counter
                                                          : find(tensor);
    });
    const Array &slice = made[table.slice];
    for (size_t point = 0; point < slice.size(); ++point) {
      const size_t place = (point / inner * steps + step) * inner + point % inner;
      isReal(array.element) ? void(array.reals[place] = slice.reals[point])
                            : void(array.integers[place] = slice.integers[point]);
    }
  }
  return array;
}

} // namespace nautilus::reference

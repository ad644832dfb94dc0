// One instruction adds or multiplies two f32 that lie in neighbouring registers.
#include "Lowering.h"

#include "nautilus/Target/Elementwise.h"

using namespace mlir;

namespace nautilus::amd {

/// Only in a product's layout is it known which registers are neighbours.
void Lowering::lower(tile::MapOp map) {
  SmallVector<int64_t> order;
  if (llvm::is_contained({Kind::Add, Kind::Mul, Kind::Fma}, map.getFunction()))
    order = accumulatorOrder(map.getType());
  if (order.empty())
    return GpuLowering::lower(map);
  auto inputs =
      llvm::map_to_vector(map.getInputs(), [&](Value input) { return spread(input, tile::axesOf(map)); });
  Registers results(order.size());
  for (size_t i = 0; i < order.size(); i += 2) {
    auto pairs = llvm::map_to_vector(
        inputs, [&](const Registers &input) { return b.toVector({input[order[i]], input[order[i + 1]]}); });
    Registers pair = b.fromVector(emitFunction(b, map.getFunction(), pairs));
    std::tie(results[order[i]], results[order[i + 1]]) = std::pair(pair[0], pair[1]);
  }
  values[map] = results;
}

Value Lowering::combineAll(Kind combiner, ArrayRef<Value> terms) {
  if (!llvm::is_contained({Kind::Add, Kind::Max, Kind::Min}, combiner) || !terms.front().getType().isF32() ||
      terms.size() < 4 || terms.size() % 2)
    return GpuLowering::combineAll(combiner, terms);
  Registers pairs;
  for (size_t i = 0; i < terms.size(); i += 2)
    pairs.push_back(b.toVector(terms.slice(i, 2)));
  if (combiner == Kind::Add)
    return function(combiner, b.fromVector(GpuLowering::combineAll(combiner, pairs)));

  // The device's maximum drops NaN, and mending each costs two more instructions. A sum of squares is NaN
  // just if a term is.
  Value best = terms.front(), squares = emitFunction(b, Kind::Mul, {pairs.front(), pairs.front()});
  for (Value term : terms.drop_front())
    best = combiner == Kind::Max ? Value(arith::MaxNumFOp::create(b, best, term, arith::FastMathFlags::nnan))
                                 : Value(arith::MinNumFOp::create(b, best, term, arith::FastMathFlags::nnan));
  for (Value pair : llvm::drop_begin(pairs))
    squares = emitFunction(b, Kind::Fma, {pair, pair, squares});
  Registers halves = b.fromVector(squares);
  return arith::SelectOp::create(b, arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, halves[0], halves[1]),
                                 best, arith::ConstantOp::create(b, b.getF32FloatAttr(NAN)));
}

} // namespace nautilus::amd

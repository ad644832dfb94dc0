// Reductions go through a thread's registers, then a warp's lanes, then shared memory. Every thread that ends
// up with an element combines the same values in the same order, so they all hold the same bits.
#include "Lowering.h"

#include "nautilus/Analysis/Simplify.h"

using namespace mlir;

namespace nautilus {

Value GpuLowering::combineAll(Kind combiner, ArrayRef<Value> terms) {
  if (terms.size() == 1)
    return terms.front();
  Value first = combineAll(combiner, terms.take_front(terms.size() / 2));
  return function(combiner, {first, combineAll(combiner, terms.drop_front(terms.size() / 2))});
}

Registers GpuLowering::reduceInThread(Kind combiner, Value input, ArrayRef<tile::Axis> kept) {
  SmallVector<Registers> terms(layouts.registersOf(kept));
  for (auto [term, target] : llvm::zip(values.at(input), layouts.project(tile::axesOf(input), kept)))
    terms[target].push_back(term);
  return llvm::map_to_vector(terms, [&](const Registers &row) { return combineAll(combiner, row); });
}

void GpuLowering::reduceAcrossWarps(Kind combiner, MutableArrayRef<Value> partial, simt::Digit digit) {
  int64_t bytes = partial.front().getType().getIntOrFloatBitWidth() > 32 ? 8 : 4;
  int64_t start = llvm::alignTo(shared.bytes, 8), stride = computingThreads() * bytes;
  // As many registers at once as there is room for, up to four.
  size_t batch =
      std::clamp<int64_t>((gpu.sharedBytes - start) / stride, 1, std::min<int64_t>(4, partial.size()));
  interface.scratchBytes = std::max<int64_t>(interface.scratchBytes, start + batch * stride);

  Value own = b.add(sharedAt(start), b.multiply(thread, bytes));
  Value first =
      b.add(own, b.multiply(b.digit(thread, digit.threadStride, digit.extent), -digit.threadStride * bytes));
  for (; !partial.empty(); partial = partial.drop_front(std::min(batch, partial.size()))) {
    synchronise();
    for (auto [index, value] : llvm::enumerate(partial.take_front(batch)))
      b.storeShared(b.add(own, index * stride), value, Value());
    synchronise();
    for (auto [index, value] : llvm::enumerate(partial.take_front(batch))) {
      Registers terms;
      for (int64_t other : llvm::seq(digit.extent))
        terms.push_back(
            b.loadShared(b.add(first, index * stride + other * digit.threadStride * bytes), value.getType()));
      value = combineAll(combiner, terms);
    }
  }
}

Registers GpuLowering::reduceAcrossThreads(Kind combiner, Registers partial, ArrayRef<tile::Axis> reduced) {
  for (simt::Digit digit : layouts.threadDigitsOf(reduced)) {
    for (; digit.extent > 1 && digit.threadStride < gpu.warpLanes;
         digit = {digit.extent / 2, digit.threadStride * 2})
      for (Value &value : partial)
        value = function(combiner, {value, b.shuffleXor(value, digit.threadStride)});
    if (digit.extent > 1)
      reduceAcrossWarps(combiner, partial, digit);
  }
  return partial;
}

void GpuLowering::lower(tile::ReduceOp reduce) {
  Kind combiner = combinerOf(reduce.getReduction());
  ArrayRef<tile::Axis> kept = tile::axesOf(reduce);
  Registers partial = reduceInThread(combiner, reduce.getInput(), kept);
  values[reduce] = reduceAcrossThreads(combiner, partial, axesWithout(tile::axesOf(reduce.getInput()), kept));
}

void GpuLowering::lower(simt::PartialOp partial) {
  Registers own =
      reduceInThread(combinerOf(partial.getReduction()), partial.getInput(), tile::axesOf(partial));
  values[partial] = own;
}

void GpuLowering::lower(simt::FinishOp finish) {
  tile::Axes reduced = axesWithout(tile::axesOf(finish.getWhole()), tile::axesOf(finish));
  Registers whole =
      reduceAcrossThreads(combinerOf(finish.getReduction()), values.at(finish.getInput()), reduced);
  values[finish] = whole;
}

void GpuLowering::lower(tile::DotOp dot) {
  tile::Axes all = tile::allAxesOf({dot.getLhs(), dot.getRhs()});
  Element narrow = *elementOf(tile::elementTypeOf(dot.getLhs())), wide = *elementOf(tile::elementTypeOf(dot));
  auto factor = [&](Value value) {
    Registers widened =
        llvm::map_to_vector(values.at(value), [&](Value x) { return convert(x, narrow, wide); });
    return llvm::map_to_vector(layouts.project(all, tile::axesOf(value)),
                               [&](int64_t index) { return widened[index]; });
  };
  Registers left = factor(dot.getLhs()), right = factor(dot.getRhs()),
            accumulator = values.at(dot.getAccumulator());
  bool staysInThread = layouts.threadDigitsOf(dot.getContractedAxis()).empty();
  Registers sums = staysInThread ? accumulator : Registers(accumulator.size());
  for (auto [x, y, target] : llvm::zip(left, right, layouts.project(all, tile::axesOf(dot))))
    sums[target] = sums[target] ? function(Kind::Fma, {x, y, sums[target]}) : function(Kind::Mul, {x, y});
  if (!staysInThread) {
    sums = reduceAcrossThreads(Kind::Add, sums, dot.getContractedAxis());
    for (auto [sum, before] : llvm::zip(sums, accumulator))
      sum = function(Kind::Add, {before, sum});
  }
  values[dot] = sums;
}

} // namespace nautilus

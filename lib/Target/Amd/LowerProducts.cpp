// Products are issued transposed: our right factor is the instruction's left. A lane then holds one row of
// the result and runs of its columns, which is just what the next product wants of its left factor.
//
// An instruction gives a lane four columns. Which four is our choice, by the rows of the right factor that
// lanes read, so two instructions fill one run of eight, and each access to a factor or a result has 16
// bytes.
#include "Lowering.h"

using namespace mlir;

namespace nautilus::amd {

/// Of a factor along the contraction, and of the result, for each lane and instruction.
static constexpr int64_t kElements = 4;
/// Blocks of 16 columns in a group of instructions.
static constexpr int64_t kGroupColumns = 2;

SmallVector<int64_t> Lowering::accumulatorOrder(Type type) {
  SmallVector<int64_t> order;
  kernel.walk([&](simt::ProductOp product) {
    if (product.getType() == type)
      order = Layouts(kernel).project({product.rowAxis(), product.columnAxis()}, tile::axesOf(type));
  });
  return order;
}

/// Accumulators travel in the instruction's vectors, or LLVM would move each element on every trip.
Registers Lowering::toCarried(Registers registers, Type type) {
  SmallVector<int64_t> order = accumulatorOrder(type);
  Registers vectors;
  for (size_t first = 0; first < order.size(); first += kElements)
    vectors.push_back(b.toVector(llvm::map_to_vector(ArrayRef(order).slice(first, kElements),
                                                     [&](int64_t index) { return registers[index]; })));
  return order.empty() ? registers : vectors;
}

Registers Lowering::takeCarried(ValueRange &carried, Type type) {
  SmallVector<int64_t> order = accumulatorOrder(type);
  if (order.empty())
    return GpuLowering::takeCarried(carried, type);
  Registers registers(order.size());
  for (size_t first = 0; first < order.size(); first += kElements, carried = carried.drop_front())
    for (auto [i, element] : llvm::enumerate(b.fromVector(carried.front())))
      registers[order[first + i]] = element;
  return registers;
}

/// Words by rows, and in each row along the contraction.
void Lowering::lower(simt::PackOp pack) {
  ArrayRef<tile::Axis> axes = tile::axesOf(pack.getInput());
  bool rowsComeLast = axes.back().name == pack.getRowsAttr();
  const Registers &elements = values.at(pack.getInput());
  Registers words =
      b.toWords(llvm::map_to_vector(layouts.project({axes[rowsComeLast], axes[!rowsComeLast]}, axes),
                                    [&](int64_t index) { return elements[index]; }));
  values[pack] = words;
}

Registers Lowering::readFactor(Value slot, size_t index, tile::Axis contracted, Position kept, Position k,
                               int64_t run) {
  simt::BufferAttr buffer = cast<simt::SlotType>(slot.getType()).getBuffers()[index];
  Value start = addressOfBuffer(slot, index);
  if (buffer.getInner() == contracted.name)
    return b.loadSharedWords(addressIn(buffer, start, kept, k), run * buffer.elementBytes());
  // Another product contracts this factor's other axis, and the buffer was laid out for that one.
  Registers elements;
  for (int64_t i : llvm::seq(run))
    elements.push_back(b.loadShared(addressIn(buffer, start, {k.ofThread, k.fixed + i}, kept),
                                    buffer.getTile().getElementType()));
  return b.toWords(elements);
}

void Lowering::lower(simt::ProductOp product) {
  tile::Axis rows = product.rowAxis(), columns = product.columnAxis(), contracted = product.contractedAxis();
  Registers sums = toCarried(product.getAccumulator()
                                 ? values.at(product.getAccumulator())
                                 : Registers(registerCount(product.getType()), b.constant(0, b.getF32Type())),
                             product.getType());

  int64_t run = runAlong(contracted), rowBlocks = layouts.registersOf(rows),
          columnBlocks = layouts.registersOf(columns) / kElements;
  Value ownRow = positionOfThread(rows),
        ownK = b.multiply(b.digit(thread, gpu.fragments.columnLaneStride, 4), run);
  Value ownColumn = b.add(b.multiply(b.digit(thread, kElements, 4), layouts.runLength(columns)),
                          b.digit(thread, 1, kElements));
  bool leftIsShared = isa<simt::SlotType>(product.getLhs().getType());
  auto leftsAt = [&](int64_t k) {
    return llvm::map_to_vector(llvm::seq(rowBlocks), [&](int64_t row) {
      return leftIsShared ? readFactor(product.getLhs(), product.getLhsBuffer(), contracted,
                                       {ownRow, layouts.positionOfRegister(rows, row)}, {ownK, k}, run)
                          : Registers(ArrayRef(values.at(product.getLhs()))
                                          .slice((row * contracted.extent + k) / 8, run / 2));
    });
  };

  // The factors of one group of instructions are read while the group before it runs.
  struct Group {
    int64_t firstColumn = 0, reads = 0;
    SmallVector<Registers> lefts, rights;
  } ready;
  auto multiply = [&](const Group &group) {
    for (int64_t word = 0; word < run / 2; word += 2)
      for (auto [column, right] : llvm::enumerate(group.rights))
        for (auto [row, left] : llvm::enumerate(group.lefts)) {
          Value &sum = sums[row * columnBlocks + group.firstColumn + column];
          sum = b.matrixProduct(product.rightBuffer().getTile().getElementType(),
                                ArrayRef(right).slice(word, 2), ArrayRef(left).slice(word, 2), sum);
        }
  };
  // A wave that multiplies goes first, so waves on one unit fall out of step, and one's other work runs under
  // the other's products.
  if (roles.getStagger())
    b.setUrgent(true);
  for (int64_t k = 0; k < contracted.extent; k += 4 * run)
    for (int64_t first = 0; first < columnBlocks; first += kGroupColumns) {
      Group next{.firstColumn = first, .reads = !first && leftIsShared ? rowBlocks : 0};
      next.lefts = first ? ready.lefts : leftsAt(k);
      for (int64_t column : llvm::seq(first, std::min(first + kGroupColumns, columnBlocks)))
        next.rights.push_back(readFactor(product.getRhs(), product.getRhsBuffer(), contracted,
                                         {ownColumn, layouts.positionOfRegister(columns, column * kElements)},
                                         {ownK, k}, run));
      if (!ready.rights.empty()) {
        b.waitForShared(next.reads + int64_t(next.rights.size()));
        b.endGroup();
        multiply(ready);
        b.endGroup();
      }
      ready = std::move(next);
    }
  multiply(ready);
  if (roles.getStagger())
    b.setUrgent(false);
  bind(product->getResults(), sums);
}

} // namespace nautilus::amd

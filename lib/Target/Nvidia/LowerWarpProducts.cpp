// Products that each warp issues for itself, the copies that feed them, and the stores of their results.
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Target/Number.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus::nvidia {

void Lowering::multiplyInWarp(simt::ProductOp product) {
  tile::Axis rows = product.rowAxis(), columns = product.columnAxis(), contracted = product.contractedAxis();
  Value inMatrix = b.digit(thread, 1, 8), odd = b.multiply(b.digit(thread, 8, 2), 8),
        late = b.multiply(b.digit(thread, 16, 2), 8);
  // 16 rows by 32 bytes of a factor. Each position's thread part says which quarter the lane addresses.
  auto fragments = [&](Value slot, size_t index, Position kept, Position k) {
    simt::BufferAttr buffer = cast<simt::SlotType>(slot.getType()).getBuffers()[index];
    bool transposed = buffer.getInner() != contracted.name;
    k.ofThread = b.multiply(k.ofThread, 2 / buffer.elementBytes());
    auto [row, column] = transposed ? std::pair(k, kept) : std::pair(kept, k);
    row.ofThread = b.add(row.ofThread, inMatrix);
    return b.loadMatrices(addressIn(buffer, addressOfBuffer(slot, index), row, column), transposed);
  };

  SmallVector<int64_t> order = instructionOrder(tile::axesOf(product), rows.name);
  Registers results = product.getAccumulator() ? values.at(product.getAccumulator())
                                               : Registers(order.size(), b.constant(0, b.getF32Type()));
  Value ownRows = b.add(b.multiply(warp, simt::kWarpRows), odd);
  int64_t blockRows = roles.getWarps() * simt::kWarpRows;
  for (int64_t k = 0; k < contracted.extent; k += simt::productStepOf(product.rightBuffer().elementBytes())) {
    SmallVector<Registers> lefts;
    for (int64_t block : llvm::seq(rows.extent / blockRows))
      lefts.push_back(
          isa<simt::SlotType>(product.getLhs().getType())
              ? fragments(product.getLhs(), product.getLhsBuffer(), {ownRows, block * blockRows}, {late, k})
              : Registers(
                    ArrayRef(values.at(product.getLhs())).slice((block * contracted.extent + k) / 4, 4)));
    for (int64_t column = 0; column < columns.extent; column += 16) {
      Registers right = fragments(product.getRhs(), product.getRhsBuffer(), {late, column}, {odd, k});
      for (auto [block, left] : llvm::enumerate(lefts))
        for (int64_t half : {0, 1}) {
          ArrayRef<int64_t> places =
              ArrayRef(order).slice((block * columns.extent + column) / 2 + 4 * half, 4);
          Registers sums = b.warpProduct(
              product.rightBuffer().getTile().getElementType(), left, ArrayRef(right).slice(2 * half, 2),
              llvm::map_to_vector(places, [&](int64_t place) { return results[place]; }));
          for (auto [place, sum] : llvm::zip(places, sums))
            results[place] = sum;
        }
    }
  }
  values[product] = results;
}

bool Lowering::copyDirectly(tile::LoadOp load, simt::BufferAttr buffer, Value start) {
  Access access = accessOf(load);
  int64_t width = widthOf(access), bytes = width * buffer.elementBytes();
  if (bytes < 4 || contiguousAxis(access.along) != buffer.getInner())
    return false;
  tile::Axis inner = buffer.innerAxis();
  Expr length = access.tensor.shape().back();
  // A run that straddles the end of a row is cut short.
  Value room;
  if (length.asInteger().value_or(1) % width)
    room = arith::SubIOp::create(
        b, b.resize(arith::SubIOp::create(b, sizeOf(length), scalar(access.offsets.back())), b.getI32Type()),
        positionOfThread(inner));
  SmallVector<int64_t> columnOf = layouts.project(access.axes, inner);
  Value isOwner = ownsTile(access.axes);
  auto copy = [&](int64_t index, Value address, Value inside) {
    Value taken = b.int32(bytes);
    if (room) {
      Value left = b.add(room, -layouts.positionOfRegister(inner, columnOf[index]));
      taken = b.multiply(arith::MinUIOp::create(b, left, b.int32(width)), buffer.elementBytes());
    }
    if (inside)
      taken = room ? Value(arith::SelectOp::create(b, inside, taken, b.int32(0))) : Value(!Number(b, inside));
    b.startCopy(addressOfRegister(buffer, start, index), address, bytes, taken, isOwner);
  };
  std::optional<Box> box = boxOf(access);
  if (!box || box->startsInside) {
    forEachRun(access, width, [&](ArrayRef<int64_t> registers, Value address, Value inside) {
      copy(registers.front(), address, inside);
    });
    return true;
  }
  // One address walks down the rows, so that a copy costs an addition and a test, and holds no register.
  Number firstRow(b, positionOfThread(box->rows)), rowBytes(b, box->rowBytes);
  for (int64_t column = 0; column < layouts.registersOf(inner); column += width) {
    Number across = Number(b, positionOfThread(inner)) + layouts.positionOfRegister(inner, column);
    Number rowsLeft = Number(b, box->rowsLeft) - firstRow;
    if (box->columnsLeft)
      rowsLeft = select(across < Number(b, box->columnsLeft), rowsLeft, 0);
    Number address =
        Number(b, box->corner) + (firstRow.resize(64) * rowBytes + across.resize(64) * buffer.elementBytes());
    for (int64_t row = 0, reached = 0; row < layouts.registersOf(box->rows); ++row) {
      int64_t down = layouts.positionOfRegister(box->rows, row);
      address = address + rowBytes * (down - std::exchange(reached, down));
      copy(row * layouts.registerStride(access.axes, box->rows) +
               column * layouts.registerStride(access.axes, inner),
           address, rowsLeft > down);
    }
  }
  return true;
}

void Lowering::commitCopies() { NVVM::CpAsyncCommitGroupOp::create(b); }

void Lowering::waitForCopies(int64_t pending) { NVVM::CpAsyncWaitGroupOp::create(b, pending); }

/// Four lanes share a row of a product, with two 16-bit neighbours each. They swap words until each has
/// eight.
void Lowering::lower(tile::StoreOp store) {
  Access access{store.getTensor(), store.getOffsets(), store.getAlong(), tile::axesOf(store.getValue())};
  if (gpu.groupProducts || store.getMask() || bytesOf(access.tensor.element()) != 2 || widthOf(access) != 2 ||
      !tile::allAxesOf(access.offsets).empty())
    return GpuLowering::lower(store);
  tile::Axis columns = *access.axisOf(access.offsets.size() - 1);
  if (columns.extent % 32 ||
      layouts.digitsOf(columns) != ArrayRef<simt::Digit>({{2}, {4, 1}, {columns.extent / 8}}))
    return GpuLowering::lower(store);

  Registers elements = values.at(store.getValue());
  int64_t apart = layouts.registerStride(access.axes, columns);
  for (int64_t first : llvm::seq<int64_t>(elements.size())) {
    if (first / apart % 8)
      continue;
    Registers words = b.toWords(
        llvm::map_to_vector(llvm::seq<int64_t>(8), [&](int64_t i) { return elements[first + i * apart]; }));
    // Each round exchanges one bit of the lane's number with that bit of the word's.
    for (int64_t bit : {1, 2}) {
      Value isHigh = b.compare(arith::CmpIPredicate::ne, b.digit(thread, bit, 2), b.int32(0));
      for (int64_t word : {int64_t{0}, 3 - bit}) {
        Value &low = words[word], &high = words[word + bit];
        Value received = b.shuffleXor(arith::SelectOp::create(b, isHigh, low, high), bit);
        low = arith::SelectOp::create(b, isHigh, received, low);
        high = arith::SelectOp::create(b, isHigh, high, received);
      }
    }
    for (auto [i, element] : llvm::enumerate(b.fromWords(words, elements[first].getType(), 8)))
      elements[first + i * apart] = element;
  }
  llvm::SaveAndRestore swapped(layouts, layouts.with(columns, {{8}, {4, 1}, {columns.extent / 32}}));
  storeElements(access, elements);
}

} // namespace nautilus::nvidia

// Factors that the computing threads write into shared memory. Of a stage that runs ahead, the loads are
// issued at once, and the rest is put off for as long as may be: until the next barrier or loop, or the end
// of the trip.
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace nautilus {

Value GpuLowering::swizzledOffset(simt::BufferAttr buffer, Value row, Value column) {
  int64_t width = buffer.panelWidth(), panels = buffer.innerAxis().extent / width;
  return swizzle(buffer, row,
                 b.add(b.multiply(b.digit(column, width, panels), buffer.panelBytes()),
                       b.add(b.multiply(row, buffer.swizzleBytes()),
                             b.multiply(b.digit(column, 1, width), buffer.elementBytes()))));
}

Value GpuLowering::swizzle(simt::BufferAttr buffer, Value row, Value offset) {
  return arith::XOrIOp::create(b, offset, b.multiply(b.digit(offset, 128, buffer.swizzleBytes() / 16), 16));
}

Value GpuLowering::addressIn(simt::BufferAttr buffer, Value start, Position row, Position column) {
  int64_t width = buffer.panelWidth(), period = swizzlePeriod(buffer);
  Value offset = swizzledOffset(buffer, b.add(row.ofThread, row.fixed % period),
                                b.add(column.ofThread, column.fixed % width));
  return b.add(b.add(start, offset), llvm::alignDown(row.fixed, period) * buffer.swizzleBytes() +
                                         column.fixed / width * buffer.panelBytes());
}

Value GpuLowering::addressOfRegister(simt::BufferAttr buffer, Value start, int64_t index) {
  auto along = [&](tile::Axis axis) {
    int64_t own =
        index / layouts.registerStride(buffer.getTile().getAxes(), axis) % layouts.registersOf(axis);
    return Position{positionOfThread(axis), layouts.positionOfRegister(axis, own)};
  };
  Position row = along(buffer.outerAxis());
  return addressIn(buffer, start, row, along(buffer.innerAxis()));
}

Value GpuLowering::slotOf(Value trip, simt::SlotType channel) {
  int64_t depth = channel.getDepth();
  Value count = scalar(trip);
  if (facts.of(trip).fits32Bits() || llvm::isPowerOf2_64(depth))
    count = b.resize(count, b.getI32Type());
  return b.resize(arith::RemUIOp::create(b, count, b.constant(depth, count.getType())), b.getI32Type());
}

void GpuLowering::lower(simt::SlotOfOp slot) { values[slot] = {slotOf(slot.getTrip(), slot.getType())}; }

Value GpuLowering::addressOfBuffer(Value slot, size_t buffer) {
  auto type = cast<simt::SlotType>(slot.getType());
  return b.add(sharedAt(shared.channels[type].slots + offsetInSlot(type, buffer)),
               b.multiply(scalar(slot), bytesOfSlot(type)));
}

void GpuLowering::writeStaged(simt::StageOp stage, ArrayRef<Value> elements) {
  simt::BufferAttr buffer = stage.getType().getBuffers().front();
  ArrayRef<tile::Axis> axes = buffer.getTile().getAxes();
  tile::Axis outer = buffer.outerAxis(), inner = buffer.innerAxis();
  Value start =
      stage.getTrip() ? addressOfBuffer(stage, 0) : sharedAt(shared.channels[stage.getType()].slots);
  Value isOwner = ownsTile(axes), firstRow = positionOfThread(outer), firstColumn = positionOfThread(inner);
  // Each of a thread's registers along a row, by its place in the buffer.
  SmallVector<std::pair<int64_t, int64_t>> places;
  for (int64_t index : llvm::seq(layouts.registersOf(inner)))
    places.emplace_back(layouts.positionOfRegister(inner, index), index);
  int64_t width = std::gcd(layouts.runLength(inner), longestRunIn(buffer));
  if (auto run = stage->getAttrOfType<IntegerAttr>(kSumRunName)) {
    auto placed = [&](int64_t position) {
      return placeInSum(position, run.getInt(), 4 / buffer.elementBytes());
    };
    // The sum runs along the rows of the buffer, so that only columns move.
    Value moved = b.int32(0);
    for (int64_t bit = 1; bit < inner.extent; bit *= 2)
      moved = b.add(moved, b.multiply(b.digit(firstColumn, bit, 2), placed(bit)));
    firstColumn = moved;
    for (auto &[place, index] : places)
      place = placed(place);
    llvm::sort(places);
    while (places[width - 1].first != width - 1)
      width /= 2;
  }
  for (int64_t row : llvm::seq(layouts.registersOf(outer)))
    for (ArrayRef rest = places; !rest.empty(); rest = rest.drop_front(width)) {
      auto run = llvm::map_to_vector(llvm::make_second_range(rest.take_front(width)), [&](int64_t index) {
        return elements[row * layouts.registerStride(axes, outer) +
                        index * layouts.registerStride(axes, inner)];
      });
      int64_t down = layouts.positionOfRegister(outer, row), across = rest.front().first;
      Value address =
          stage.getTrip() && !stage->hasAttr(kSumRunName)
              ? addressIn(buffer, start, {firstRow, down}, {firstColumn, across})
              : b.add(start, swizzledOffset(buffer, b.add(firstRow, down), b.add(firstColumn, across)));
      b.storeShared(address, run, isOwner);
    }
}

/// Where the work behind a stage's last load begins.
static Block::iterator endOfLoads(simt::StageOp stage) {
  Block::iterator end = stage.getBody()->begin();
  for (Operation &op : *stage.getBody())
    if (op.walk([](tile::LoadOp) { return WalkResult::interrupt(); }).wasInterrupted())
      end = std::next(op.getIterator());
  return end;
}

void GpuLowering::lower(simt::StageOp stage) {
  // The registers of one slot are enough for a channel.
  if (llvm::any_of(unfinished, [&](simt::StageOp other) { return other.getType() == stage.getType(); }))
    finishStages();
  llvm::SaveAndRestore ownLayouts(layouts, Layouts(stage));
  simt::BufferAttr buffer = stage.getType().getBuffers().front();
  if (!stage.getTrip()) {
    Registers elements = yieldedBy(*stage.getBody(), buffer.getTile());
    // Every warp has waited for the products that read the slot last.
    synchronise();
    writeStaged(stage, elements);
    publishToProducts();
    synchronise();
    values[stage] = {b.int32(0)};
    return;
  }

  values[stage] = {slotOf(stage.getTrip(), stage.getType())};
  llvm::SaveAndRestore onlyIfWanted(isWanted, stage.getWanted() ? scalar(stage.getWanted()) : Value());
  auto whole = stage.getBody()->getTerminator()->getOperand(0).getDefiningOp<tile::LoadOp>();
  bool isCopied = false;
  for (Operation &op : llvm::make_range(stage.getBody()->begin(), endOfLoads(stage))) {
    isCopied = &op == whole && !stage->hasAttr(kSumRunName) &&
               copyDirectly(whole, buffer, addressOfBuffer(stage, 0));
    if (!isCopied)
      lowerOperation(&op);
  }
  commitCopies();
  if (!isCopied)
    unfinished.push_back(stage);
}

void GpuLowering::finishStages() {
  for (simt::StageOp stage : std::exchange(unfinished, {})) {
    llvm::SaveAndRestore ownLayouts(layouts, Layouts(stage));
    Operation *yield = stage.getBody()->getTerminator();
    for (Operation &op : llvm::make_range(endOfLoads(stage), yield->getIterator()))
      lowerOperation(&op);
    writeStaged(stage, Registers(values.at(yield->getOperand(0))));
  }
}

void GpuLowering::lower(simt::CollectOp collect) {
  finishStages();
  waitForCopies(collect.getPending());
  if (gpu.groupProducts)
    publishToProducts();
  synchronise();
}

} // namespace nautilus

// Channels become barriers: a full and an empty one for each slot. The nth use of a ring of depth D takes
// slot n mod D in the phase (n / D) mod 2, and the producer starts on the opposite parity, so it finds the
// ring empty. Each role counts for itself, on through all its loops and tasks. A slot's value is its number
// in the ring.
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace nautilus::nvidia {

static simt::BufferAttr bufferOf(simt::CopyOp copy) {
  return copy.getSlot().getType().getBuffers()[copy.getBuffer()];
}

/// Two blocks share a copy box by box, so an odd number of panels is cut in two across.
static int64_t cutsOf(simt::CopyOp copy) {
  return copy.getCommon() && bufferOf(copy).bytes() / bufferOf(copy).panelBytes() % 2 ? 2 : 1;
}

void Lowering::setUpChannels() {
  kernel.walk([&](simt::CopyOp copy) {
    b.prefetchTensorMap(tensorMap(copy.getTensor(), copy.getAlong(), bufferOf(copy), cutsOf(copy)));
  });
  for (auto &[type, channel] : shared.channels)
    for (int64_t slot = 0; channel.full && slot < type.getDepth(); ++slot) {
      b.initBarrier(sharedAt(*channel.full + slot * kBarrierBytes), 1);
      b.initBarrier(sharedAt(*channel.empty + slot * kBarrierBytes),
                    roles.getWarps() * (channel.isCommon ? roles.getCluster() : 1));
    }
  NVVM::FenceMbarrierInitOp::create(b);
}

/// A block may not exit while its peer can still arrive at its barriers.
void Lowering::outlastPeer() {
  for (auto &[type, channel] : shared.channels)
    for (int64_t slot = 0; channel.isCommon && slot < type.getDepth(); ++slot)
      takeSlot(type, *channel.empty, /*firstParity=*/true);
}

Value Lowering::barrierOf(int64_t barriers, Value slot) {
  return b.add(sharedAt(barriers), b.multiply(slot, kBarrierBytes));
}

Value Lowering::takeSlot(simt::SlotType channel, int64_t barriers, bool firstParity) {
  Value &counter = counters[barriers];
  int64_t depth = channel.getDepth();
  if (!counter) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(entry);
    counter = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), b.getI32Type(), b.int32(1));
    LLVM::StoreOp::create(b, b.int32(firstParity * depth), counter);
  }
  Value count = LLVM::LoadOp::create(b, b.getI32Type(), counter), next = b.add(count, 1), slot, parity;
  if (llvm::isPowerOf2_64(depth)) {
    slot = b.digit(count, 1, depth);
    parity = b.digit(count, depth, 2);
  } else {
    // Counting modulo 2D needs no division.
    Value isOdd = b.compare(arith::CmpIPredicate::uge, count, b.int32(depth));
    slot = arith::SelectOp::create(b, isOdd, b.add(count, -depth), count);
    parity = arith::ExtUIOp::create(b, b.getI32Type(), isOdd);
    next = arith::SelectOp::create(b, b.compare(arith::CmpIPredicate::eq, next, b.int32(2 * depth)),
                                   b.int32(0), next);
  }
  LLVM::StoreOp::create(b, next, counter);
  b.waitForPhase(barrierOf(barriers, slot), parity);
  return slot;
}

void Lowering::lower(simt::PutOp put) {
  const SharedMemory::Channel &channel = shared.channels[put.getType()];
  Value slot = takeSlot(put.getType(), *channel.empty, /*firstParity=*/true);
  int64_t bytes = 0;
  for (simt::BufferAttr buffer : put.getType().getBuffers())
    bytes += buffer.bytes();
  b.expectBytes(barrierOf(*channel.full, slot), bytes);
  values[put] = {slot};
}

void Lowering::lower(simt::GetOp get) {
  values[get] = {takeSlot(get.getType(), *shared.channels[get.getType()].full, /*firstParity=*/false)};
}

void Lowering::lower(simt::NoSlotOp none) { values[none] = {b.int32(-1)}; }

/// Whether the slot is one that a loop held before its first trip.
static bool mayBeNoSlot(Value slot) {
  if (auto carried = dyn_cast<BlockArgument>(slot))
    return mayBeNoSlot(cast<scf::ForOp>(carried.getOwner()->getParentOp()).getTiedLoopInit(carried)->get());
  if (auto loop = slot.getDefiningOp<scf::ForOp>())
    return mayBeNoSlot(loop.getTiedLoopInit(cast<OpResult>(slot))->get());
  return !slot.getDefiningOp<simt::GetOp>();
}

void Lowering::lower(simt::ReleaseOp release) {
  Value slot = scalar(release.getSlot());
  Value isHeld =
      mayBeNoSlot(release.getSlot()) ? b.compare(arith::CmpIPredicate::sge, slot, b.int32(0)) : Value();
  const SharedMemory::Channel &channel = shared.channels[release.getSlot().getType()];
  if (!channel.isCommon)
    return b.arrive(barrierOf(*channel.empty, slot), isHeld);
  // Lane r tells block r.
  Value tells =
      b.compare(arith::CmpIPredicate::ult, b.digit(thread, 1, simt::kWarpLanes), b.int32(roles.getCluster()));
  Value barriers = b.add(b.inBlock(sharedBase, b.digit(thread, 1, roles.getCluster())), *channel.empty);
  b.arriveInCluster(b.add(barriers, b.multiply(slot, kBarrierBytes)), b.both(tells, isHeld));
}

Value Lowering::tensorMap(Expr tensor, ArrayAttr along, simt::BufferAttr buffer, int64_t cuts) {
  KernelArgument map{
      .kind = Argument::Kind::TensorMap, .subject = tensor, .swizzleBytes = buffer.swizzleBytes()};
  for (auto name : along.getAsRange<StringAttr>())
    map.box.push_back(name.empty()                ? 1
                      : name == buffer.getInner() ? buffer.panelWidth()
                                                  : buffer.outerAxis().extent / cuts);
  return argument(map);
}

/// Coordinates count from the last dimension.
static size_t coordinateAlong(ArrayAttr along, StringAttr axis) {
  return along.end() - llvm::find(along, axis) - 1;
}

/// No dimension passes kLargestAlignedSize, so a box that is clamped to that is outside before and after.
Registers Lowering::coordinatesOf(ValueRange offsets) {
  Registers coordinates;
  for (Value offset : llvm::reverse(offsets)) {
    Value coordinate = scalar(offset);
    if (facts.of(offset).least < -kLargestAlignedSize)
      coordinate = arith::MaxSIOp::create(b, coordinate, b.int64(-kLargestAlignedSize));
    if (facts.of(offset).most > kLargestAlignedSize)
      coordinate = arith::MinSIOp::create(b, coordinate, b.int64(kLargestAlignedSize));
    coordinates.push_back(b.resize(coordinate, b.getI32Type()));
  }
  return coordinates;
}

void Lowering::lower(simt::CopyOp copy) {
  simt::SlotType type = copy.getSlot().getType();
  simt::BufferAttr buffer = bufferOf(copy);
  const SharedMemory::Channel &channel = shared.channels[type];
  Value slot = scalar(copy.getSlot());
  Value first = b.add(sharedAt(channel.slots + offsetInSlot(type, copy.getBuffer())),
                      b.multiply(slot, bytesOfSlot(type)));
  Registers corner = coordinatesOf(copy.getOffsets());
  int64_t cuts = cutsOf(copy), boxBytes = buffer.panelBytes() / cuts;
  size_t rows = coordinateAlong(copy.getAlong(), buffer.outerAxis().name);
  auto fetch = [&](bool isCommon) {
    for (int64_t box = 0; box < buffer.bytes() / boxBytes; ++box) {
      Registers coordinates = corner;
      coordinates.front() = b.add(corner.front(), box / cuts * buffer.panelWidth());
      coordinates[rows] = b.add(corner[rows], box % cuts * buffer.outerAxis().extent / cuts);
      Value isMine = isCommon ? b.compare(arith::CmpIPredicate::eq, rank, b.int32(box % 2)) : Value();
      b.copyToShared(b.add(first, box * boxBytes), tensorMap(copy.getTensor(), copy.getAlong(), buffer, cuts),
                     coordinates, barrierOf(*channel.full, slot), isCommon, isMine);
    }
    return Registers();
  };
  if (Value common = copy.getCommon())
    choose(scalar(common), [&] { return fetch(true); }, [&] { return fetch(false); });
  else
    fetch(false);
}

void Lowering::lower(simt::DrainOp drain) {
  simt::BufferAttr panel = drain.getPanel();
  StringAttr rows = panel.outerAxis().name;
  int64_t columns = tile::findAxis(tile::axesOf(drain.getValue()), panel.getInner())->extent,
          depth = drain.getDepth();
  size_t rowCoordinate = coordinateAlong(drain.getAlong(), rows);
  Registers words = fragmentsOf(drain.getValue(), rows), corner = coordinatesOf(drain.getOffsets());
  corner[rowCoordinate] = b.add(corner[rowCoordinate], b.multiply(warp, simt::kWarpRows));
  Value buffers = b.add(sharedAt(shared.drains), b.multiply(warp, shared.drainBytes));
  // Lane l gives the address of row l mod 16, in the left or right half of 16 columns.
  Value row = b.digit(thread, 1, 16), half = b.multiply(b.digit(thread, 16, 2), 8);

  ArrayRef<Value> rest = words;
  for (int64_t count = 0; !rest.empty(); ++count) {
    Value buffer = b.add(buffers, count % depth * panel.bytes());
    NVVM::CpAsyncBulkWaitGroupOp::create(b, count ? depth - 1 : 0, /*read=*/b.getUnitAttr());
    b.syncWarp();
    for (int64_t column = 0; column < panel.panelWidth(); column += 16, rest = rest.drop_front(4))
      b.storeMatrices(b.add(buffer, swizzledOffset(panel, row, b.add(half, column))), rest.take_front(4));
    b.fenceAsyncProxy();
    b.syncWarp();
    Registers coordinates = corner;
    int64_t sent = count * panel.panelWidth();
    coordinates.front() = b.add(corner.front(), sent % columns);
    coordinates[rowCoordinate] =
        b.add(corner[rowCoordinate], sent / columns * roles.getWarps() * simt::kWarpRows);
    b.copyToGlobal(buffer, tensorMap(drain.getTensor(), drain.getAlong(), panel), coordinates, hasOwnTask);
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  }
}

} // namespace nautilus::nvidia

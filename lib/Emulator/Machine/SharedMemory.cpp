#include "Machine/SharedMemory.h"

namespace nautilus::emulator {
namespace {

constexpr size_t recordsBetweenCollections = 1 << 20;

} // namespace

std::string SharedMemory::describe(const Access &access) const {
  constexpr const char *names[] = {"load",     "store",     "atomic",     "mbarrier.init",
                                   "cp.async", "bulk load", "bulk store", "wgmma"};
  return format("the %s by %s %u at %s %u", names[access.kind], words.warp, access.warp, words.line,
                access.line);
}

SharedMemory::SharedMemory(uint32_t bytesPerBlock, unsigned blocks, Words words)
    : words(words), end(sharedBase + bytesPerBlock), stride((end + 1023) / 1024 * 1024),
      total(stride * blocks), bytes(total), shadow(total) {}

void SharedMemory::reset() {
  shadow.clear(total);
  records.assign(1, Record{});
  collectAt = recordsBetweenCollections;
}

void SharedMemory::refuse(uint64_t address, unsigned size, unsigned alignment) const {
  if (address % alignment)
    fail(Status::MisalignedAddress, "misaligned: shared address 0x%lx is not a multiple of %u", address,
         alignment);
  fail(Status::IllegalAddress, "out of bounds: %u bytes at byte %ld of the block's %u bytes of shared memory",
       size, int64_t(address - sharedBase), end - sharedBase);
}

void SharedMemory::conflict(uint32_t place, const char *verb, const Access &earlier) const {
  if (earlier.kind >= Access::AsyncCopy)
    violate("race in shared memory: this %s byte %u while %s may still own it; no wait for that is ordered "
            "before",
            verb, addressAt(place) - sharedBase, describe(earlier).c_str());
  violate("race in shared memory: this %s byte %u, and no barrier orders it after %s%s", verb,
          addressAt(place) - sharedBase, describe(earlier).c_str(),
          earlier.warp == current.warp ? ", in another lane" : "");
}

void SharedMemory::requireFence(uint32_t place, const Access &earlier) const {
  if (current.usesAsyncProxy() && (earlier.kind == Access::Store || earlier.kind == Access::Atomic) &&
      !clock->coversFenced(earlier.stamp))
    violate(
        "missing proxy fence: no fence.proxy.async lies between %s and this use of byte %u of shared memory",
        describe(earlier).c_str(), addressAt(place) - sharedBase);
}

void SharedMemory::begin(const Access &access, const Clock &now) {
  if (records.size() > collectAt)
    collectGarbage();
  current = access;
  clock = &now;
  currentWrite = 0;
  lastRead = lastWrite = {};
}

uint32_t SharedMemory::addRecord(Access access, uint32_t next) {
  records.push_back({access, next});
  return records.size() - 1;
}

/// A read that is ordered before this one is dropped: whatever comes after this comes after it too.
uint32_t SharedMemory::withReader(uint32_t readers) {
  auto superseded = [&](Stamp stamp) { return stamp.agent == current.stamp.agent || clock->covers(stamp); };
  uint32_t tail = readers;
  for (uint32_t at = readers; at; at = records[at].next) {
    const Stamp stamp = records[at].access.stamp;
    if (stamp.agent == current.stamp.agent && stamp.time >= current.stamp.time)
      return readers;
    if (superseded(stamp))
      tail = records[at].next;
  }
  uint32_t kept = tail;
  for (uint32_t at = readers; at != tail; at = records[at].next)
    if (!superseded(records[at].access.stamp))
      kept = addRecord(records[at].access, kept);
  return addRecord(current, kept);
}

bool SharedMemory::isSameEpoch(const Access &earlier) const {
  return earlier.kind == Access::Store && earlier.stamp.agent == current.stamp.agent &&
         earlier.stamp.time == current.stamp.time;
}

void SharedMemory::judgeRead(uint32_t place, Cell cell) {
  const Access written = records[cell.write].access;
  if (!cell.write || written.kind == Access::BarrierInit)
    violate("read of shared memory that was never written, at byte %u", addressAt(place) - sharedBase);
  bool ordered =
      clock->covers(written.stamp) || (written.kind == Access::Atomic && current.kind == Access::Atomic);
  // A warp that stored the same value again is listed among the readers, and vouches for it too.
  for (uint32_t at = cell.readers; at && !ordered; at = records[at].next)
    ordered = records[at].access.kind == Access::Store && clock->covers(records[at].access.stamp);
  if (!ordered)
    conflict(place, "reads", written);
  requireFence(place, written);
  lastRead = {cell.write, cell.readers,
              current.kind == Access::Atomic ? cell.readers : withReader(cell.readers), isSameEpoch(written)};
}

const uint8_t *SharedMemory::read(uint32_t place, unsigned size, unsigned lane) {
  shadow.visit(place, size, [&](Cell &cell) {
    if (cell.write != lastRead.write || cell.readers != lastRead.readers)
      judgeRead(place, cell);
    if (lastRead.sameEpoch && cell.lane != lane && cell.lane != anyLane && lane != anyLane)
      conflict(place, "reads", records[cell.write].access);
    cell.readers = lastRead.newReaders;
  });
  return &bytes[place];
}

/// Returns false for an unordered store that leaves another store's value as it is, which replicated values
/// cause.
bool SharedMemory::judgeWrite(uint32_t place, Cell cell, bool changes) {
  const Access &written = records[cell.write].access;
  const Access *unordered = nullptr;
  if (!clock->covers(written.stamp) && !(written.kind == Access::Atomic && current.kind == Access::Atomic))
    unordered = &written;
  for (uint32_t at = cell.readers; at && !unordered; at = records[at].next)
    if (!clock->covers(records[at].access.stamp))
      unordered = &records[at].access;
  if (unordered && !changes && current.kind == Access::Store && written.kind == Access::Store)
    return false;
  if (unordered)
    conflict(place, "writes", *unordered);
  requireFence(place, written);
  lastWrite = {cell.write, cell.readers, 0, isSameEpoch(written)};
  return true;
}

void SharedMemory::write(uint32_t place, unsigned size, const void *data, unsigned lane) {
  if (!currentWrite)
    currentWrite = addRecord(current, 0);
  auto changes = [&] { return std::memcmp(&bytes[place], data, size) != 0; };
  bool uniform = size == chunkBytes;
  shadow.visit(place, size, [&](Cell &cell) {
    if ((cell.write != lastWrite.write || cell.readers != lastWrite.readers) &&
        !judgeWrite(place, cell, changes())) {
      cell.readers = withReader(cell.readers);
      uniform = false;
      return;
    }
    const bool otherLane = lastWrite.sameEpoch && cell.lane != lane;
    if (otherLane && cell.lane != anyLane && lane != anyLane && changes())
      conflict(place, "writes", records[cell.write].access);
    cell = {currentWrite, otherLane ? anyLane : lane, 0};
  });
  if (uniform)
    shadow.merge(place);
  std::memcpy(&bytes[place], data, size);
}

void SharedMemory::requireBarrier(uint32_t place, const Clock &now) {
  shadow.visit(place, 8, [&](Cell &cell) {
    const Access &written = records[cell.write].access;
    const uint32_t byte = addressAt(place) - sharedBase;
    if (!cell.write)
      violate("the mbarrier at byte %u of shared memory was never initialised", byte);
    if (written.kind != Access::BarrierInit)
      violate("byte %u of shared memory holds no mbarrier, but the data of %s", byte,
              describe(written).c_str());
    if (!now.covers(written.stamp))
      violate("race in shared memory: no barrier orders this use of the mbarrier at byte %u after %s", byte,
              describe(written).c_str());
  });
}

void SharedMemory::collectGarbage() {
  std::vector<Record> live(1);
  std::vector<uint32_t> moved(records.size());
  auto move = [&](auto &self, uint32_t at) -> uint32_t {
    if (at && !moved[at]) {
      const uint32_t next = self(self, records[at].next);
      moved[at] = live.size();
      live.push_back({records[at].access, next});
    }
    return moved[at];
  };
  for (uint32_t place = 0; place < total; place += chunkBytes)
    shadow.visit(place, chunkBytes, [&](Cell &cell) {
      cell.write = move(move, cell.write);
      cell.readers = move(move, cell.readers);
    });
  records = std::move(live);
  collectAt = records.size() + recordsBetweenCollections;
}

} // namespace nautilus::emulator

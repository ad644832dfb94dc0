#include "Machine/GlobalMemory.h"

#include "Machine/Shadow.h"

namespace nautilus::emulator {

/// Where an allocation starts in its window: aligned to no more than the driver promises, and close below a
/// multiple of 2^32, so that address arithmetic that drops a carry goes wrong.
constexpr uint64_t allocationOffset = (1ull << 38) - 256;

struct GlobalMemory::Mark {
  uint64_t agent : 35, byThreads : 1, time : 28;
};

struct GlobalMemory::Allocation {
  /// One reader is remembered: one from another cluster if there is any, else the latest.
  struct Cell {
    Mark write, read;
  };

  Allocation(uint64_t base, uint64_t size)
      : base(base), size(size), data(size), written(size / chunkBytes + 1),
        cacheHints(size / Cache::sectorBytes + 1), shadow(size) {}

  static uint16_t bitsOf(uint64_t offset, unsigned size) { return ((1u << size) - 1) << offset % chunkBytes; }
  bool isWritten(uint64_t offset, unsigned size) const {
    return !(bitsOf(offset, size) & ~written[offset / chunkBytes]);
  }
  void setWritten(uint64_t offset, unsigned size) { written[offset / chunkBytes] |= bitsOf(offset, size); }

  void requireWritten(uint64_t offset, unsigned bytes) const {
    if (!isWritten(offset, bytes))
      violate("read of global memory that was never written, at byte %lu of an allocation of %lu bytes",
              offset, size);
  }

  uint64_t base, size;
  LazyArray<uint8_t> data;
  /// A bit for each byte.
  LazyArray<uint16_t> written;
  LazyArray<uint32_t> cacheHints;
  Shadow<Cell> shadow;
};

GlobalMemory::GlobalMemory(const Model &model, NautilusEmulatorCounters &counters)
    : cache(model.l2Bytes), model(model), counters(counters) {}
GlobalMemory::~GlobalMemory() = default;

uint64_t GlobalMemory::freeBytes() const {
  return model.memoryBytes - std::min(allocatedBytes, model.memoryBytes);
}

uint64_t GlobalMemory::allocate(uint64_t bytes) {
  if (bytes > freeBytes())
    fail(Status::OutOfMemory, "%lu bytes were asked for, and the device has %lu left", bytes, freeBytes());
  const uint64_t window = FirstAllocationWindow + allocations.size();
  if (window >> (63 - windowBits))
    fail(Status::OutOfMemory, "the emulator never reuses an address, and has run out after %zu allocations",
         allocations.size());
  allocations.push_back(std::make_unique<Allocation>((window << windowBits) + allocationOffset, bytes));
  allocatedBytes += bytes;
  return allocations.back()->base;
}

void GlobalMemory::release(uint64_t address) {
  const Allocation &allocation = find(address, 0, Status::InvalidValue);
  if (address != allocation.base)
    fail(Status::InvalidValue, "0x%lx is not the start of an allocation", address);
  allocatedBytes -= allocation.size;
  allocations[(address >> windowBits) - FirstAllocationWindow].reset();
}

bool GlobalMemory::contains(uint64_t address) const {
  const uint64_t index = (address >> windowBits) - FirstAllocationWindow;
  return index < allocations.size() && allocations[index];
}

GlobalMemory::Allocation &GlobalMemory::find(uint64_t address, uint64_t bytes, Status status) const {
  if (!contains(address))
    fail(status, "out of bounds: global address 0x%lx is in no live allocation", address);
  Allocation &allocation = *allocations[(address >> windowBits) - FirstAllocationWindow];
  const uint64_t offset = address - allocation.base;
  if (offset > allocation.size || bytes > allocation.size - offset)
    fail(status, "out of bounds: %lu bytes at byte %ld of a global allocation of %lu bytes", bytes,
         int64_t(offset), allocation.size);
  return allocation;
}

uint8_t *GlobalMemory::forHost(uint64_t address, uint64_t bytes, bool writes) {
  Allocation &allocation = find(address, bytes, Status::InvalidValue);
  if (writes)
    forEachPiece(address - allocation.base, bytes,
                 [&](uint64_t at, unsigned size) { allocation.setWritten(at, size); });
  return &allocation.data[address - allocation.base];
}

const uint8_t *GlobalMemory::peek(uint64_t address, uint64_t bytes) {
  Allocation &allocation = find(address, bytes, Status::IllegalAddress);
  forEachPiece(address - allocation.base, bytes,
               [&](uint64_t at, unsigned size) { allocation.requireWritten(at, size); });
  return &allocation.data[address - allocation.base];
}

void GlobalMemory::count(Allocation &allocation, uint64_t address, uint64_t bytes, bool writes) {
  counters.globalBytes += bytes;
  const uint64_t first = allocation.base / Cache::sectorBytes;
  for (uint64_t sector = address / Cache::sectorBytes; sector * Cache::sectorBytes < address + bytes;
       ++sector)
    counters.dramBytes += cache.touch(sector, allocation.cacheHints[sector - first], writes);
}

GlobalMemory::Mark GlobalMemory::markOf(const Access &access) {
  const uint64_t agent = clusterStart + access.stamp.agent;
  nextAgent = std::max(nextAgent, agent + 1);
  return {agent, access.kind == Access::Store, access.stamp.time};
}

bool GlobalMemory::isOrdered(Mark mark, const Clock &clock) const {
  if (mark.agent < clusterStart)
    return mark.agent < launchStart || acquired;
  return clock.covers({uint32_t(mark.agent - clusterStart), uint32_t(mark.time)});
}

void GlobalMemory::race(uint64_t address, const char *now, const char *before, Mark mark) const {
  const Allocation &allocation = find(address, 0, Status::IllegalAddress);
  violate("race in global memory: this %s of byte %lu of an allocation of %lu bytes is not ordered after a "
          "%s by %s",
          now, address - allocation.base, allocation.size, before,
          mark.agent < clusterStart ? "another block" : "another warp or an asynchronous copy");
}

const uint8_t *GlobalMemory::read(uint64_t address, uint64_t bytes, const Access &access,
                                  const Clock &clock) {
  Allocation &allocation = find(address, bytes, Status::IllegalAddress);
  count(allocation, address, bytes, false);
  const Mark mark = markOf(access);
  forEachPiece(address - allocation.base, bytes, [&](uint64_t at, unsigned size) {
    allocation.requireWritten(at, size);
    if (access.kind == Access::Atomic)
      return;
    allocation.shadow.visit(at, size, [&](Allocation::Cell &cell) {
      if (!isOrdered(cell.write, clock))
        race(allocation.base + at, "read", "write", cell.write);
      if (access.usesAsyncProxy() && cell.write.byThreads && cell.write.agent >= clusterStart &&
          !clock.coversFenced({uint32_t(cell.write.agent - clusterStart), uint32_t(cell.write.time)}))
        violate("missing proxy fence: no fence.proxy.async lies between a store to global memory and this "
                "copy of it");
      if (cell.read.agent < launchStart || cell.read.agent >= clusterStart)
        cell.read = mark;
    });
  });
  return &allocation.data[address - allocation.base];
}

void GlobalMemory::write(uint64_t address, uint64_t bytes, const uint8_t *data, const Access &access,
                         const Clock &clock) {
  Allocation &allocation = find(address, bytes, Status::IllegalAddress);
  count(allocation, address, bytes, true);
  const Mark mark = markOf(access);
  const uint64_t offset = address - allocation.base;
  forEachPiece(offset, bytes, [&](uint64_t at, unsigned size) {
    allocation.setWritten(at, size);
    if (access.kind == Access::Atomic)
      return;
    allocation.shadow.visit(at, size, [&](Allocation::Cell &cell) {
      const bool afterWrite = isOrdered(cell.write, clock);
      // Replicated values are stored by several warps, which is harmless while they agree.
      if ((!afterWrite || !isOrdered(cell.read, clock)) &&
          std::memcmp(&allocation.data[at], data + (at - offset), size))
        race(allocation.base + at, "write", afterWrite ? "read" : "write",
             afterWrite ? cell.read : cell.write);
      cell.write = mark;
    });
  });
  std::memcpy(&allocation.data[offset], data, bytes);
}

} // namespace nautilus::emulator

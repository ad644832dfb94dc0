// The shared memory of a cluster's blocks, end to end. Each byte remembers its last write and the reads
// since, which is enough to find every race whichever way the warps happened to interleave.
#pragma once

#include "Machine/Clock.h"
#include "Machine/Shadow.h"
#include "Ptx/Program.h"

namespace nautilus::emulator {

class SharedMemory {
public:
  /// Stands for the lane in an access that the whole warp makes together.
  static constexpr unsigned anyLane = 32;

  /// How a report names a warp and a line of the code.
  struct Words {
    const char *warp, *line;
  };

  SharedMemory(uint32_t bytesPerBlock, unsigned blocks, Words words = {"warp", "PTX line"});
  void reset();

  /// The place of a block's shared address, after checking bounds and alignment.
  uint32_t locate(unsigned rank, uint64_t address, unsigned bytes, unsigned alignment) const {
    if (address < sharedBase || address > end || address + bytes > end || address % alignment)
      refuse(address, bytes, alignment);
    return rank * stride + uint32_t(address);
  }
  unsigned rankAt(uint32_t place) const { return place / stride; }
  uint32_t addressAt(uint32_t place) const { return place % stride; }

  /// Names the access that the following reads and writes are part of. Each is aligned and at most 16 bytes.
  void begin(const Access &access, const Clock &clock);
  const uint8_t *read(uint32_t place, unsigned bytes, unsigned lane = anyLane);
  void write(uint32_t place, unsigned bytes, const void *data, unsigned lane = anyLane);
  /// The bytes, with no check.
  const uint8_t *peek(uint32_t place) const { return &bytes[place]; }
  /// Checks that the last write here was an mbarrier.init, and is ordered before `clock`.
  void requireBarrier(uint32_t place, const Clock &clock);

private:
  /// Records form lists of readers, which cells share. Record 0 is the empty list, and "never written".
  struct Record {
    Access access;
    uint32_t next;
  };
  struct Cell {
    uint32_t write : 26, lane : 6;
    uint32_t readers;
  };
  /// Neighbouring cells mostly have one history, so the verdict on the last is kept.
  struct Verdict {
    uint32_t write = ~0u, readers = 0, newReaders = 0;
    /// The write was by this warp, with no synchronisation of its lanes since.
    bool sameEpoch = false;
  };

  std::string describe(const Access &access) const;
  [[noreturn]] void refuse(uint64_t address, unsigned bytes, unsigned alignment) const;
  [[noreturn]] void conflict(uint32_t place, const char *verb, const Access &earlier) const;
  void requireFence(uint32_t place, const Access &earlier) const;
  uint32_t addRecord(Access access, uint32_t next);
  uint32_t withReader(uint32_t readers);
  bool isSameEpoch(const Access &earlier) const;
  void judgeRead(uint32_t place, Cell cell);
  bool judgeWrite(uint32_t place, Cell cell, bool changes);
  void collectGarbage();

  Words words;
  uint32_t end, stride, total;
  LazyArray<uint8_t> bytes;
  Shadow<Cell> shadow;
  std::vector<Record> records;
  size_t collectAt = 0;
  Access current{};
  const Clock *clock = nullptr;
  uint32_t currentWrite = 0;
  Verdict lastRead, lastWrite;
};

} // namespace nautilus::emulator

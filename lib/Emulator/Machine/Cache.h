// L2 as a fully associative LRU cache of 32-byte sectors, for counting traffic to DRAM.
#pragma once

#include <cstdint>
#include <vector>

namespace nautilus::emulator {

class Cache {
public:
  static constexpr unsigned sectorBytes = 32;

  explicit Cache(uint32_t bytes) : capacity(bytes / sectorBytes) { clear(); }
  void clear() { lines.assign(1, Line{}); }

  /// Returns the bytes that move to or from DRAM; a write-back is counted when its sector becomes dirty.
  /// `hint` is where the caller keeps the sector's last place in the cache, which saves a hash table.
  unsigned touch(uint64_t sector, uint32_t &hint, bool writes);

private:
  struct Line {
    uint64_t sector : 63 = 0, dirty : 1 = 0;
    uint32_t newer = 0, older = 0;
  };
  uint32_t capacity;
  /// A ring through lines[0], whose `older` is the most recent line and whose `newer` is the least.
  std::vector<Line> lines;
};

} // namespace nautilus::emulator

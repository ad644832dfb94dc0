// State kept beside memory, which costs nothing until it is touched.
#pragma once

#include "Fault.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <sys/mman.h>

namespace nautilus::emulator {

/// An array of zeros whose pages appear on first use.
template <typename T>
class LazyArray {
public:
  explicit LazyArray(size_t count) : bytes(count * sizeof(T) + 1) {
    void *mapped =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
      fail(Status::OutOfMemory, "the host refused %zu bytes of address space", bytes);
    items = static_cast<T *>(mapped);
  }
  LazyArray(const LazyArray &) = delete;
  ~LazyArray() { munmap(items, bytes); }

  T &operator[](size_t index) const { return items[index]; }

private:
  size_t bytes;
  T *items;
};

constexpr unsigned chunkBytes = 16;

/// Has the effect of a Cell for each byte. A 16-byte chunk keeps just one until a narrower access splits it.
template <typename Cell>
class Shadow {
public:
  // An odd stride keeps a chunk's cells in different sets of the host's cache.
  explicit Shadow(size_t bytes)
      : stride((bytes / chunkBytes + 72) | 1), splits(stride), cells(stride * chunkBytes) {}

  /// Visits the cells of an access whose size is a power of two, at most a chunk, and divides its offset.
  template <typename Visitor>
  void visit(uint64_t offset, unsigned size, Visitor visitor) {
    const size_t chunk = offset / chunkBytes;
    const unsigned needed = 4 - std::countr_zero(size);
    uint8_t &split = splits[chunk];
    if (needed > split) {
      for (unsigned part = 1u << needed; part-- > 1;)
        cells[part * stride + chunk] = cells[(part >> (needed - split)) * stride + chunk];
      split = needed;
    }
    const unsigned first = offset % chunkBytes >> (4 - split);
    for (unsigned part = first, end = first + (1u << (split - needed)); part < end; ++part)
      visitor(cells[part * stride + chunk]);
  }

  /// For when all the cells of a chunk have become equal.
  void merge(uint64_t offset) { splits[offset / chunkBytes] = 0; }

  void clear(size_t bytes) {
    const size_t chunks = (bytes + chunkBytes - 1) / chunkBytes;
    std::memset(&splits[0], 0, chunks);
    std::memset(static_cast<void *>(&cells[0]), 0, chunks * sizeof(Cell));
  }

private:
  size_t stride;
  /// The logarithm of each chunk's number of cells.
  LazyArray<uint8_t> splits;
  LazyArray<Cell> cells;
};

/// Cuts a range into the pieces that Shadow::visit takes.
template <typename Visitor>
void forEachPiece(uint64_t offset, uint64_t bytes, Visitor visitor) {
  for (const uint64_t end = offset + bytes; offset < end;) {
    unsigned size = 1u << std::countr_zero(offset | chunkBytes);
    while (size > end - offset)
      size /= 2;
    visitor(offset, size);
    offset += size;
  }
}

} // namespace nautilus::emulator

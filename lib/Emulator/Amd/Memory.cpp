// Loads and stores: of LDS, of global memory through pointers and buffer resources, and of the launch's
// facts.
#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {
namespace {

constexpr unsigned mostBytes = 256, bankBytes = 4, banks = 32;
/// Where the hidden arguments of code objects from version 5 on, and the dispatch packet, seem to lie.
constexpr uint64_t hiddenArguments = uint64_t(ParameterWindow) << windowBits,
                   dispatchPacket = hiddenArguments + 4096;

/// The bytes of a value, for each lane. An element is copied as 8 bytes, so there is room beyond the last.
struct Bytes {
  uint8_t lanes[waveSize][mostBytes + 8];

  void take(Wave &wave, const Value &value) {
    for (size_t element = 0; element < value.slots.size(); ++element)
      for (unsigned lane = 0; lane < waveSize; ++lane)
        std::memcpy(lanes[lane] + element * value.bits / 8, wave[value.slots[element]] + lane, 8);
  }
  void give(Wave &wave, const Value &value) const {
    for (size_t element = 0; element < value.slots.size(); ++element)
      wave.assign(value.slots[element],
                  [&, at = element * value.bits / 8, ones = value.ones()](unsigned lane) {
                    uint64_t bits;
                    std::memcpy(&bits, lanes[lane] + at, 8);
                    return bits & ones;
                  });
  }
};

/// The part of an access that one lane makes. A buffer's range check may shorten it.
struct Range {
  uint64_t address;
  unsigned bytes;
};
using Ranges = std::array<Range, waveSize>;

void requireAligned(uint64_t address, uint64_t alignment) {
  if (address & (alignment - 1))
    fail(Status::MisalignedAddress, "misaligned: address 0x%lx is not a multiple of %lu", address, alignment);
}

void requireKept(const uint8_t *memory, const uint8_t *stored, unsigned bytes, unsigned lane) {
  if (std::memcmp(memory, stored, bytes))
    violate("race: lane %u and another lane of this store write different values to one address", lane);
}

/// LDS serves a wave in phases, each of as many lanes as its banks have room for. The lanes of a phase are
/// consecutive, except in a read of 16 bytes, which pairs lanes 0-3 with 20-23, 4-7 with 16-19, and so on.
unsigned countConflicts(Mask active, const Ranges &ranges, unsigned offset, unsigned bytes, bool writes) {
  const unsigned unit = std::max(bytes, bankBytes), width = banks * bankBytes / unit,
                 shift = std::countr_zero(unit);
  unsigned conflicts = 0;
  for (unsigned phase = 0; phase < waveSize / width; ++phase) {
    const unsigned quad = phase / 4 * 8 + phase % 4;
    const Mask lanes = unit == 16 && !writes ? 15ull << 4 * quad | 15ull << 4 * (quad ^ 5)
                                             : ((1ull << width) - 1) << phase * width;
    uint32_t seen[banks][banks];
    uint8_t depths[banks] = {}, deepest = 1;
    forEachLane(lanes & active, [&](unsigned lane) {
      const uint32_t place = (ranges[lane].address + offset) >> shift, bank = place & (width - 1);
      if (std::count(seen[bank], seen[bank] + depths[bank], place))
        return;
      seen[bank][depths[bank]++] = place;
      deepest = std::max(deepest, depths[bank]);
    });
    conflicts += deepest - 1;
  }
  return conflicts;
}

/// Code generation cuts an access into the widest pieces that its stated alignment allows.
void accessLds(Wave &wave, const Ranges &ranges, unsigned bytes, unsigned alignment, Bytes &data,
               bool writes) {
  SharedMemory &lds = wave.group.lds;
  lds.begin(wave.access(writes ? Access::Store : Access::Load), wave.clock);
  for (unsigned offset = 0, piece; offset < bytes; offset += piece) {
    piece = std::min({std::bit_floor(bytes - offset), alignment, chunkBytes});
    forEachLane(wave.active, [&](unsigned lane) {
      const uint32_t place = lds.locate(0, sharedBase + ranges[lane].address + offset, piece, 1);
      if (writes)
        lds.write(place, piece, data.lanes[lane] + offset);
      else
        std::memcpy(data.lanes[lane] + offset, lds.read(place, piece), piece);
    });
    wave.group.device.counters.bankConflicts += countConflicts(wave.active, ranges, offset, piece, writes);
  }
  forEachLane(writes ? wave.active : 0, [&](unsigned lane) {
    requireKept(lds.peek(sharedBase + ranges[lane].address), data.lanes[lane], bytes, lane);
  });
}

void readLaunch(const Launch &launch, Range range, uint8_t *to) {
  const auto [x, y, z] = launch.block;
  // Workgroups, their size, and the size of a partial one; and the workgroup's size, and the grid's in
  // threads.
  const uint32_t hidden[] = {launch.grid[0], launch.grid[1], launch.grid[2], x | y << 16, z, 0};
  const uint32_t packet[] = {x | y << 16, z, launch.grid[0] * x, launch.grid[1] * y, launch.grid[2] * z};
  auto copyFrom = [&](const auto &words, uint64_t first) {
    return range.address >= first && range.address + range.bytes <= first + sizeof(words) &&
           std::memcpy(to, reinterpret_cast<const char *>(words) + (range.address - first), range.bytes);
  };
  if (!copyFrom(hidden, hiddenArguments) && !copyFrom(packet, dispatchPacket + 4))
    violate("of the hidden arguments and the dispatch packet, the emulator has only the launch's sizes");
}

void accessGlobal(Wave &wave, const Ranges &ranges, Bytes &data, bool writes) {
  GlobalMemory &memory = wave.group.device.memory;
  const Access access = wave.access(writes ? Access::Store : Access::Load);
  forEachLane(wave.active, [&](unsigned lane) {
    const auto [address, bytes] = ranges[lane];
    if (!bytes)
      return;
    if (writes)
      memory.write(address, bytes, data.lanes[lane], access, wave.clock);
    else if (address >> windowBits == ParameterWindow)
      readLaunch(wave.group.launch, ranges[lane], data.lanes[lane]);
    else
      std::memcpy(data.lanes[lane], memory.read(address, bytes, access, wave.clock), bytes);
  });
  forEachLane(writes ? wave.active : 0, [&](unsigned lane) {
    if (const auto [address, bytes] = ranges[lane]; bytes)
      requireKept(memory.peek(address, bytes), data.lanes[lane], bytes, lane);
  });
}

Action throughPointer(const Value &value, const Value &pointer, uint64_t alignment, bool writes) {
  return [=](Wave &wave) {
    Ranges ranges;
    forEachLane(wave.active, [&](unsigned lane) {
      ranges[lane] = {wave[pointer.slots[0]][lane], value.bytes()};
      requireAligned(ranges[lane].address, alignment);
    });
    Bytes data;
    if (writes)
      data.take(wave, value);
    if (pointer.space == Lds)
      accessLds(wave, ranges, value.bytes(), std::min<uint64_t>(alignment, chunkBytes), data, writes);
    else
      accessGlobal(wave, ranges, data, writes);
    if (!writes)
      data.give(wave, value);
  };
}

/// How many bytes of an access pass the range check, which goes by dwords. Where AMD's and LLVM's accounts
/// leave the outcome open, a kernel must not depend on it.
unsigned bytesInRange(uint64_t size, uint64_t offset, uint64_t scalarOffset, unsigned bytes) {
  auto inside = [&](uint64_t first) {
    return unsigned(std::min<uint64_t>(bytes, size - std::min(size, first)));
  };
  const unsigned kept = inside(offset);
  if (kept != inside(offset + scalarOffset))
    violate("whether this access at offset %lu is inside its buffer of %lu bytes depends on whether the "
            "range check "
            "counts the scalar offset of %lu",
            offset, size, scalarOffset);
  if (kept != bytes && kept % 4)
    violate("the end of the buffer of %lu bytes cuts a dword of this access at offset %lu", size, offset);
  return kept;
}

/// `operands` are the resource, the offset and the scalar offset. Out of range, a load gives zero.
Action throughBuffer(const Value &value, const Value *operands, bool writes) {
  return [=, resource = operands[0].slots,
          offsets = std::pair(operands[1].slots[0], operands[2].slots[0])](Wave &wave) {
    Ranges ranges;
    Bytes data;
    const unsigned bytes = value.bytes();
    forEachLane(wave.active, [&](unsigned lane) {
      const uint64_t offset = wave[offsets.first][lane], scalarOffset = wave[offsets.second][lane];
      ranges[lane] = {wave[resource[0]][lane] + offset + scalarOffset,
                      bytesInRange(wave[resource[1]][lane], offset, scalarOffset, bytes)};
      if (ranges[lane].bytes)
        requireAligned(ranges[lane].address, std::min(std::bit_floor(bytes), 4u));
      if (ranges[lane].bytes < bytes)
        std::memset(data.lanes[lane], 0, bytes);
    });
    if (writes)
      data.take(wave, value);
    accessGlobal(wave, ranges, data, writes);
    if (!writes)
      data.give(wave, value);
  };
}

/// Its operands are the base, the stride, the size and the descriptor's last word.
Action makeResource(const Operation &operation) {
  constexpr uint64_t dataFormat = 15 << 15, addsThreadId = 1 << 23;
  const std::optional<uint64_t> flags = operation.operands[3].known;
  if (operation.operands[1].known != 0 || !flags || !(*flags & dataFormat) || *flags & addsThreadId)
    return {};
  return [operation](Wave &wave) {
    const uint64_t *base = wave[operation.operands[0].slots[0]], *size = wave[operation.operands[2].slots[0]];
    wave.assign(operation.result.slots[0], [&](unsigned lane) { return base[lane]; });
    // The descriptor has 32 bits for the size.
    wave.assign(operation.result.slots[1], [&](unsigned lane) { return uint32_t(size[lane]); });
  };
}

} // namespace

Action bindMemory(const Operation &operation) {
  const std::string &name = operation.name;
  if (name == "amdgcn.make.buffer.rsrc")
    return makeResource(operation);
  if (name == "amdgcn.implicitarg.ptr" || name == "amdgcn.dispatch.ptr")
    return [slot = operation.result.slots[0],
            address = name == "amdgcn.dispatch.ptr" ? dispatchPacket : hiddenArguments](Wave &wave) {
      wave.assign(slot, [&](unsigned) { return address; });
    };

  const bool writes = name.ends_with("store");
  const bool isBuffer = name == "amdgcn.raw.ptr.buffer.load" || name == "amdgcn.raw.ptr.buffer.store";
  if (!isBuffer && name != "load" && name != "store")
    return {};
  const Value &value = writes ? operation.operands[0] : operation.result,
              *place = &operation.operands[writes];
  if (value.bits % 8 || value.bytes() > mostBytes || value.space == BufferResource)
    return {};
  if (constexpr uint64_t swizzled = 8; isBuffer)
    return *place[3].known & swizzled ? Action() : throughBuffer(value, place, writes);
  return place->space == BufferResource ? Action() : throughPointer(value, *place, operation.detail, writes);
}

} // namespace nautilus::emulator::amd

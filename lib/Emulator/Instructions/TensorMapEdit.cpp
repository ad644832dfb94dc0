// Tensor maps that a kernel builds in shared memory and publishes in global memory.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"
#include "Machine/TensorMap.h"

namespace nautilus::emulator {
namespace {

constexpr unsigned mapBytes = 128;
enum Field : uint32_t {
  Address,
  Rank,
  Element,
  Interleave,
  Swizzle,
  Fill,
  Box,
  Extent,
  Stride,
  ElementStride
};

void setField(TensorMap &map, Field field, uint64_t axis, uint64_t value) {
  // The instruction numbers three of the types in another order than the driver does.
  constexpr uint8_t fromEight[] = {TensorMap::F32Ftz, TensorMap::F64, TensorMap::BF16};
  const auto small = uint8_t(std::min<uint64_t>(value, 254));
  switch (field) {
  case Address:
    map.address = value;
    break;
  case Rank:
    map.rank = small + 1;
    break;
  case Element:
    map.element = value >= 8 && value <= 10 ? fromEight[value - 8] : small;
    break;
  case Interleave:
    map.interleave = small;
    break;
  case Swizzle:
    map.swizzle = small;
    break;
  case Fill:
    map.fillsWithNaN = small;
    break;
  case Box:
    map.box[axis] = uint32_t(value);
    break;
  case Extent:
    map.extents[axis] = value;
    break;
  case Stride:
    map.strides[axis] = value;
    break;
  case ElementStride:
    map.steps[axis] = small;
    break;
  }
}

uint32_t readMap(Warp &warp, const Instruction &in, uint64_t address, uint8_t *bytes) {
  const uint32_t place = locateShared(warp, Space::Shared, address, mapBytes, mapBytes);
  warp.cluster.shared.begin(warp.access(Access::Store, in), warp.clock);
  for (unsigned at = 0; at < mapBytes; at += chunkBytes)
    std::memcpy(bytes + at, warp.cluster.shared.read(place + at, chunkBytes), chunkBytes);
  return place;
}

Step replace(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask}) {
    alignas(TensorMap) uint8_t bytes[mapBytes];
    const uint32_t place = readMap(warp, in, warp.address(in.a, in.offset, lane), bytes);
    setField(*reinterpret_cast<TensorMap *>(bytes), Field(in.mode), in.flags, warp.get(in.b, lane));
    for (unsigned at = 0; at < mapBytes; at += chunkBytes)
      warp.cluster.shared.write(place + at, chunkBytes, bytes + at);
  }
  return Step::Next;
}

Step publish(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  const unsigned lane = *Lanes{mask};
  uint8_t bytes[mapBytes];
  readMap(warp, in, warp.address(in.b, warp.get(in.list[0], 0), lane), bytes);
  const uint64_t target = warp.address(in.a, in.offset, lane);
  requireAligned(target, mapBytes);
  warp.cluster.device.memory.write(target, mapBytes, bytes, warp.access(Access::Store, in), warp.clock);
  warp.cluster.unfencedMaps.insert(target);
  return Step::Next;
}

} // namespace

Handler decodeTensorMapEdit(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "tensormap")
    return nullptr;
  decoder.require("shared::cta");
  in.a = decoder.address(in.offset);
  if (decoder.requireOneOf({"replace", "cp_fenceproxy"})) {
    decoder.takeOrdering();
    for (const char *modifier : {"global", "tensormap::generic", "sync", "aligned"})
      decoder.require(modifier);
    in.b = decoder.address(in.list);
    if (decoder.immediate() != mapBytes)
      decoder.refuse("a tensor map has 128 bytes");
    return publish;
  }
  decoder.require("tile");
  decoder.require("b1024");
  in.mode = decoder.requireOneOf({"global_address", "rank", "elemtype", "interleave_layout", "swizzle_mode",
                                  "fill_mode", "box_dim", "global_dim", "global_stride", "element_stride"});
  const uint64_t axis = in.mode >= Box ? decoder.immediate() : 0;
  if (axis >= TensorMap::mostAxes - (in.mode == Stride))
    decoder.refuse("a tensor map has no such axis");
  in.flags = uint32_t(axis);
  in.b = decoder.source(decoder.takeType());
  return replace;
}

} // namespace nautilus::emulator

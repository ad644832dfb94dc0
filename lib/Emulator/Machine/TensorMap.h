// The 128 bytes that describe a tensor to a bulk copy. Hardware's layout is opaque, so this is the emulator's
// own.
#pragma once

#include "Fault.h"

#include <cstdint>

namespace nautilus::emulator {

struct TensorMap {
  static constexpr unsigned mostAxes = 5, alignment = 64;
  /// CUtensorMapDataType, as far as an H100 has it.
  enum Element : uint8_t { U8, U16, U32, S32, U64, S64, F16, F32, F64, BF16, F32Ftz, TF32, TF32Ftz };

  uint64_t address;
  /// CUTLASS clears a bit of this word, to work around a driver's fault.
  uint64_t unused;
  /// In bytes, for the axes after the first.
  uint64_t strides[mostAxes - 1];
  uint64_t extents[mostAxes];
  uint32_t box[mostAxes];
  uint8_t steps[mostAxes];
  uint8_t rank, element, interleave, swizzle, fillsWithNaN;

  unsigned elementBytes() const;
  /// The width of the swizzled rows; 16, which permutes nothing, without a swizzle.
  unsigned swizzleBytes() const { return 16u << swizzle; }
  /// Fails with `status` unless the map keeps the rules of cuTensorMapEncodeTiled.
  void verify(Status status) const;
};
static_assert(sizeof(TensorMap) <= 128);

/// Where a swizzle of rows `span` bytes wide puts a shared address. It acts on the absolute address, so data
/// whose base is not aligned to eight rows lands in another order.
inline uint32_t swizzled(uint32_t address, unsigned span) { return address ^ (address >> 3 & (span - 16)); }

} // namespace nautilus::emulator

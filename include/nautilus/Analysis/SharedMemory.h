// Where everything lies in a block's shared memory.
#pragma once

#include "nautilus/Dialect/Simt/Ops.h"

#include "llvm/ADT/MapVector.h"

namespace nautilus {

/// The widest swizzle repeats after so many bytes, and acts on absolute addresses.
inline constexpr int64_t kBufferAlignment = 1024;
inline constexpr int64_t kBarrierBytes = 8;
/// What is set aside, before layouts are known, for barriers and for sums across warps.
inline constexpr int64_t kSharedReserve = 3072;
/// One panel of a warp's results.
inline constexpr int64_t kLeastDrainBytes = simt::kWarpRows * 128;

/// The offset of a buffer in its slot; for the count of buffers, the slot's size.
int64_t offsetInSlot(simt::SlotType slot, size_t buffer);
inline int64_t bytesOfSlot(simt::SlotType slot) { return offsetInSlot(slot, slot.getBuffers().size()); }

struct SharedMemory {
  struct Channel {
    int64_t slots = 0;
    /// A barrier for each slot. A staged channel has none.
    std::optional<int64_t> full, empty;
    /// Either block of the cluster may fill its slots, so both must have released one first.
    bool isCommon = false;
  };

  SharedMemory(tile::KernelOp kernel, int64_t warps);

  llvm::MapVector<simt::SlotType, Channel> channels;
  /// Each warp has `drainBytes` of its own from `drains` on.
  int64_t drains = 0, drainBytes = 0;
  /// The end of all this. Warps exchange partial results above it.
  int64_t bytes = 0;
};

} // namespace nautilus

// What the instructions that reach memory have in common.
#pragma once

#include "Machine/Cluster.h"

namespace nautilus::emulator {

/// Finds the state space that a generic address is in, and makes the address relative to it.
inline Space resolve(Space space, uint64_t &address) {
  if (space != Space::Generic)
    return space;
  const uint64_t window = address >> windowBits;
  if (window < SharedWindow || window > ParameterWindow)
    return Space::Global;
  address -= window << windowBits;
  return window == SharedWindow ? Space::SharedCluster : window == LocalWindow ? Space::Local : Space::Param;
}

inline bool isShared(Space space) { return space == Space::Shared || space == Space::SharedCluster; }

/// The place in SharedMemory of an address that must point there.
inline uint32_t locateShared(const Warp &warp, Space space, uint64_t address, unsigned bytes,
                             unsigned alignment) {
  space = resolve(space, address);
  if (!isShared(space))
    fail(Status::IllegalAddress, "0x%lx is not an address in shared memory", address);
  return warp.cluster.locate(warp, space, address, bytes, alignment);
}

inline void requireAligned(uint64_t address, unsigned alignment) {
  if (address & (alignment - 1))
    fail(Status::MisalignedAddress, "misaligned: address 0x%lx is not a multiple of %u", address, alignment);
}

inline const uint8_t *parameterAt(const Warp &warp, uint64_t address, unsigned bytes) {
  const std::vector<uint8_t> &parameters = warp.cluster.launch.parameters;
  if (address > parameters.size() || address + bytes > parameters.size())
    fail(Status::IllegalAddress, "out of bounds: %u bytes at byte %ld of %zu bytes of parameters", bytes,
         int64_t(address), parameters.size());
  return parameters.data() + address;
}

/// The extra passes that shared memory needs when the lanes of `mask` each access `bytes` at their place.
unsigned bankConflicts(const uint32_t *places, Mask mask, unsigned bytes);

} // namespace nautilus::emulator

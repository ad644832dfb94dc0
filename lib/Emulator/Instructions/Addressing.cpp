#include "Instructions/Addressing.h"

namespace nautilus::emulator {

/// A pass serves 128 bytes: 32 lanes of a word or less, 16 of two words, or 8 of four. Within one such group
/// of lanes, each bank serves one address a pass, to as many lanes as want it.
unsigned bankConflicts(const uint32_t *places, Mask mask, unsigned bytes) {
  const unsigned unit = std::max(bytes, 4u), banks = 128 / unit, shift = std::countr_zero(unit);
  unsigned conflicts = 0;
  for (unsigned first = 0; first < warpSize; first += banks) {
    uint32_t rows[warpSize][warpSize];
    uint8_t depth[warpSize] = {}, deepest = 1;
    for (unsigned lane : Lanes{mask & (allLanes >> (warpSize - banks) << first)}) {
      const uint32_t index = places[lane] >> shift, bank = index & (banks - 1);
      if (std::find(rows[bank], rows[bank] + depth[bank], index) == rows[bank] + depth[bank])
        rows[bank][depth[bank]++] = index;
      deepest = std::max(deepest, depth[bank]);
    }
    conflicts += deepest - 1;
  }
  return conflicts;
}

} // namespace nautilus::emulator

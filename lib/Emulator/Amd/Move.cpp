// The moves within a lane that renaming slots cannot do.
#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {
namespace {

/// A bitcast between elements of different widths.
Action repack(const Value &from, const Value &to) {
  return [from, to](Wave &wave) {
    for (unsigned element = 0; element < to.slots.size(); ++element) {
      uint64_t gathered[waveSize] = {};
      const unsigned first = element * to.bits;
      for (unsigned bit = first; bit < first + to.bits; bit += from.bits - bit % from.bits) {
        const uint64_t *source = wave[from.slots[bit / from.bits]];
        for (unsigned lane = 0, skipped = bit % from.bits; lane < waveSize; ++lane)
          gathered[lane] |= source[lane] >> skipped << (bit - first);
      }
      wave.assign(to.slots[element], [&, ones = to.ones()](unsigned lane) { return gathered[lane] & ones; });
    }
  };
}

} // namespace

Action bindMove(const Operation &operation) {
  if (operation.name == "bitcast")
    return repack(operation.operands[0], operation.result);
  if (operation.name == "extractelement")
    return [operation](Wave &wave) {
      const std::vector<uint32_t> &elements = operation.operands[0].slots;
      const uint64_t *index = wave[operation.operands[1].slots[0]];
      wave.assign(operation.result.slots[0], [&](unsigned lane) {
        return index[lane] < elements.size() ? wave[elements[index[lane]]][lane] : operation.result.ones();
      });
    };
  if (operation.name == "insertelement")
    return [operation](Wave &wave) {
      const uint64_t *added = wave[operation.operands[1].slots[0]],
                     *index = wave[operation.operands[2].slots[0]];
      for (size_t element = 0; element < operation.result.slots.size(); ++element)
        wave.assign(operation.result.slots[element], [&](unsigned lane) {
          return (index[lane] == element ? added : wave[operation.operands[0].slots[element]])[lane];
        });
    };
  return {};
}

} // namespace nautilus::emulator::amd

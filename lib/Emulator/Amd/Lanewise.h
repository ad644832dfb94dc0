#pragma once

#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {

/// Applies `function` to the bits of each element of the first three operands, and cuts the result to its
/// width. An operation with fewer operands repeats its last. `flops` counts for each lane and element.
template <typename Function>
Action lanewise(const Operation &operation, Function function, unsigned flops = 0) {
  std::vector<std::array<uint32_t, 4>> elements;
  auto operand = [&](size_t position) -> const Value & {
    return operation.operands[std::min(position, operation.operands.size() - 1)];
  };
  for (size_t at = 0; at < operation.result.slots.size(); ++at)
    elements.push_back(
        {operation.result.slots[at], operand(0).slot(at), operand(1).slot(at), operand(2).slot(at)});
  return [elements, function, flops, ones = operation.result.ones()](Wave &wave) {
    for (const std::array<uint32_t, 4> &slots : elements)
      wave.assign(slots[0],
                  [function, ones, a = wave[slots[1]], b = wave[slots[2]], c = wave[slots[3]]](
                      unsigned lane) { return uint64_t(function(a[lane], b[lane], c[lane])) & ones; });
    if (flops)
      wave.group.device.counters.scalarFlops += elements.size() * flops * std::popcount(wave.active);
  };
}

inline float floatOf(uint64_t bits) { return std::bit_cast<float>(uint32_t(bits)); }
inline uint64_t wordOf(float value) { return std::bit_cast<uint32_t>(value); }

} // namespace nautilus::emulator::amd

/// A function for `lanewise` or the like, of operands a, b and c.
#define NAUTILUS_OF_ABC(Operand, expression)                                                                 \
  [=]([[maybe_unused]] Operand a, [[maybe_unused]] Operand b, [[maybe_unused]] Operand c) {                  \
    return expression;                                                                                       \
  }

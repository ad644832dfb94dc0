// Instructions that read other lanes.
#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {
namespace {

constexpr int noLane = -1;

/// The lane that a DPP control reads for `lane`, or noLane. Empty for a control that gfx942 lacks.
std::optional<int> dppSource(unsigned control, int lane) {
  const int row = lane & ~15, column = lane & 15, amount = int(control & 15);
  if (control < 0x100)
    return (lane & ~3) + int(control >> 2 * (lane & 3) & 3);
  if (control >> 4 == 0x10 && amount) // row_shl
    return column + amount < 16 ? lane + amount : noLane;
  if (control >> 4 == 0x11 && amount) // row_shr
    return column >= amount ? lane - amount : noLane;
  if (control >> 4 == 0x12 && amount) // row_ror
    return row + ((column - amount) & 15);
  if (control >> 4 == 0x15) // row_newbcast
    return row + amount;
  switch (control) {
  case 0x130: // wave_shl
    return lane < 63 ? lane + 1 : noLane;
  case 0x134: // wave_rol
    return (lane + 1) & 63;
  case 0x138: // wave_shr
    return lane ? lane - 1 : noLane;
  case 0x13c: // wave_ror
    return (lane - 1) & 63;
  case 0x140: // row_mirror
    return lane ^ 15;
  case 0x141: // row_half_mirror
    return lane ^ 7;
  case 0x142: // row_bcast:15
    return row ? row - 1 : noLane;
  case 0x143: // row_bcast:31
    return lane >= 32 ? 31 : noLane;
  default:
    return std::nullopt;
  }
}

/// Its operands are the old value, the source, the control, the masks of rows and of banks, and bound_ctrl.
Action bindDpp(const Operation &operation) {
  const std::vector<Value> &operands = operation.operands;
  if (!dppSource(*operands[2].known, 0))
    return {};
  std::array<int, waveSize> sources;
  Mask enabled = 0;
  for (int lane = 0; lane < int(waveSize); ++lane) {
    sources[lane] = *dppSource(*operands[2].known, lane);
    enabled |= (*operands[3].known >> lane / 16 & *operands[4].known >> lane / 4 % 4 & 1) << lane;
  }
  return [=, result = operation.result](Wave &wave) {
    for (size_t element = 0; element < result.slots.size(); ++element)
      wave.assign(result.slots[element], [&](unsigned lane) {
        const uint64_t old = wave[operands[0].slots[element]][lane];
        if (!(enabled >> lane & 1))
          return old;
        if (sources[lane] != noLane && wave.active >> sources[lane] & 1)
          return wave[operands[1].slots[element]][sources[lane]];
        return *operands[5].known ? 0 : old;
      });
  };
}

/// Each lane takes `data` from the lane `sourceOf(wave, lane)`, or zero if that one is not active.
template <typename Function>
Action gather(const Value &result, const Value &data, Function sourceOf) {
  return [=](Wave &wave) {
    for (size_t element = 0; element < result.slots.size(); ++element)
      wave.assign(result.slots[element], [&](unsigned lane) {
        const unsigned source = sourceOf(wave, lane) % waveSize;
        return wave.active >> source & 1 ? wave[data.slots[element]][source] : 0;
      });
  };
}

} // namespace

Action bindCrossLane(const Operation &operation) {
  const std::string &name = operation.name;
  const std::vector<Value> &operands = operation.operands;
  const Value &result = operation.result;
  if (name == "amdgcn.update.dpp")
    return bindDpp(operation);
  if (name == "amdgcn.ds.bpermute")
    return gather(result, operands[1], [address = operands[0].slots[0]](Wave &wave, unsigned lane) {
      return wave[address][lane] / 4;
    });
  // The patterns from 0xc000 on are rotations and butterflies, which nothing here has vouched for.
  if (name == "amdgcn.ds.swizzle" && *operands[1].known < 0xc000)
    return gather(result, operands[0], [pattern = unsigned(*operands[1].known)](Wave &, unsigned lane) {
      if (pattern & 0x8000)
        return (lane & ~3u) + (pattern >> 2 * (lane & 3) & 3);
      return (lane & 32) + ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
    });
  if (name == "amdgcn.readfirstlane")
    return gather(result, operands[0], [](Wave &wave, unsigned) { return std::countr_zero(wave.active); });
  if (name == "amdgcn.readlane")
    return gather(result, operands[0], [index = operands[1].slots[0]](Wave &wave, unsigned lane) {
      const uint64_t source = wave[index][lane];
      if (source != wave[index][std::countr_zero(wave.active)])
        violate("the lane to read must be the same in all lanes");
      if (source >= waveSize || !(wave.active >> source & 1))
        violate("this reads lane %lu, which is not active", source);
      return source;
    });
  if (name == "amdgcn.ballot" && result.bits == waveSize)
    return [to = result.slots[0], from = operands[0].slots[0]](Wave &wave) {
      Mask votes = 0;
      forEachLane(wave.active, [&](unsigned lane) { votes |= wave[from][lane] << lane; });
      wave.assign(to, [votes](unsigned) { return votes; });
    };
  if (name == "amdgcn.mbcnt.lo" || name == "amdgcn.mbcnt.hi")
    return [operation, shift = name.ends_with("hi") ? 32 : 0](Wave &wave) {
      const uint64_t *mask = wave[operation.operands[0].slots[0]],
                     *base = wave[operation.operands[1].slots[0]];
      wave.assign(operation.result.slots[0], [&](unsigned lane) {
        return uint32_t(base[lane] + std::popcount(mask[lane] << shift & ((1ull << lane) - 1)));
      });
    };
  return {};
}

} // namespace nautilus::emulator::amd

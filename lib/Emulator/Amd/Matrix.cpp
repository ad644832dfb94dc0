// MFMA: d = a b + c, for an M x K matrix a and a K x M matrix b.
//
// Lane l holds row l % M of a and column l % M of b, each for the K M / 64 consecutive k from l / M times as
// many. Its element e of c and d lies in column l % M and row 4 (e / 4 (64 / M) + l / M) + e % 4.
#include "Amd/Lanewise.h"
#include "Multiversion.h"

#include <cmath>

namespace nautilus::emulator::amd {
namespace {

struct Shape {
  std::string_view name;
  unsigned size, depth;
  Type operands;
};

constexpr Shape shapes[] = {
    {"amdgcn.mfma.f32.32x32x8f16", 32, 8, Type::F16},
    {"amdgcn.mfma.f32.16x16x16f16", 16, 16, Type::F16},
    {"amdgcn.mfma.f32.32x32x8bf16.1k", 32, 8, Type::BF16},
    {"amdgcn.mfma.f32.16x16x16bf16.1k", 16, 16, Type::BF16},
    {"amdgcn.mfma.f32.32x32x2f32", 32, 2, Type::F32},
    {"amdgcn.mfma.f32.16x16x4f32", 16, 4, Type::F32},
    {"amdgcn.mfma.i32.32x32x16.i8", 32, 16, Type::S8},
    {"amdgcn.mfma.i32.16x16x32.i8", 16, 32, Type::S8},
};

/// Indexed by k, then by the row of a or the column of b.
using Factor = float[32][32];

void unpack(Wave &wave, const Shape &shape, const Value &value, Factor &factor) {
  const unsigned perLane = shape.depth * shape.size / waveSize;
  const float *halves = valueTable(Type::F16);
  for (unsigned k = 0; k < shape.depth; ++k) {
    const unsigned element = k % perLane;
    const uint64_t *lanes = wave[value.slot(element)] + size_t(k / perLane) * shape.size;
    for (unsigned at = 0; at < shape.size; ++at)
      factor[k][at] = shape.operands == Type::F16    ? halves[lanes[at]]
                      : shape.operands == Type::BF16 ? floatOf(lanes[at] << 16)
                      : shape.operands == Type::F32  ? floatOf(lanes[at])
                                                     : float(int8_t(lanes[at] >> 8 * element));
  }
}

/// Four rows of 16 columns: the same 16 lanes of four consecutive elements.
using Patch = float[4][16];

NAUTILUS_MULTIVERSION void accumulate(Patch &patch, const Factor &a, const Factor &b, unsigned depth,
                                      size_t row, size_t column) {
  Patch sums;
  std::memcpy(sums, patch, sizeof(Patch));
  for (size_t k = 0; k < depth; ++k)
#pragma unroll
    for (size_t down = 0; down < 4; ++down)
#pragma unroll
      for (size_t across = 0; across < 16; ++across)
        sums[down][across] = std::fma(a[k][row + down], b[k][column + across], sums[down][across]);
  std::memcpy(patch, sums, sizeof(Patch));
}

void multiply(Wave &wave, const Shape &shape, const Operation &operation) {
  if (wave.active != allLanes)
    violate("this instruction needs all 64 lanes of its wave");
  Factor a, b;
  unpack(wave, shape, operation.operands[0], a);
  unpack(wave, shape, operation.operands[1], b);
  const std::vector<uint32_t> &c = operation.operands[2].slots, &d = operation.result.slots;
  // One instruction's sum of 8-bit products is exact in f32, though the accumulator need not be.
  const bool integers = shape.operands == Type::S8;
  for (unsigned element = 0; element < d.size(); element += 4)
    for (unsigned lane = 0; lane < waveSize; lane += 16) {
      Patch patch;
      for (unsigned down = 0; down < 4; ++down) {
        const uint64_t *from = wave[c[element + down]] + lane;
        for (unsigned across = 0; across < 16; ++across)
          patch[down][across] = integers ? 0 : floatOf(from[across]);
      }
      accumulate(patch, a, b, shape.depth, element * (waveSize / shape.size) + lane / shape.size * 4,
                 lane % shape.size);
      for (unsigned down = 0; down < 4; ++down) {
        const uint64_t *from = wave[c[element + down]] + lane;
        uint64_t *to = wave[d[element + down]] + lane;
        for (unsigned across = 0; across < 16; ++across)
          to[across] =
              integers ? uint32_t(from[across] + int32_t(patch[down][across])) : wordOf(patch[down][across]);
      }
    }
  wave.group.device.counters.tensorCoreFlops += 2ull * shape.size * shape.size * shape.depth;
}

} // namespace

Action bindMatrix(const Operation &operation) {
  const Shape *shape = std::ranges::find(shapes, operation.name, &Shape::name);
  // The last three operands broadcast blocks and lanes.
  if (shape == std::end(shapes) || *operation.operands[3].known || *operation.operands[4].known ||
      *operation.operands[5].known)
    return {};
  return [shape, operation, form = std::string(shape->name)](Wave &wave) {
    multiply(wave, *shape, operation);
    wave.group.device.forms.insert(form);
  };
}

} // namespace nautilus::emulator::amd

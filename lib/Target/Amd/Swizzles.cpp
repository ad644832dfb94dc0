// No hardware dictates how a buffer is laid out, so each gets the swizzle that suits its own accesses: each
// bit of a row's number flips some bits of the bank. A small search finds the masks with the fewest
// conflicts.
#include "Lowering.h"

#include <random>

using namespace mlir;

namespace nautilus::amd {
namespace {

constexpr int64_t kRowBits = 6, kBankBytes = 128;

/// One instruction of a wave.
struct Pattern {
  int64_t bytes;
  bool writes;
  /// Each lane's row and column.
  SmallVector<std::pair<int64_t, int64_t>> places;
};

int64_t positionOfLane(const Layouts &layouts, tile::Axis axis, int64_t lane) {
  int64_t position = 0, weight = 1;
  for (simt::Digit digit : layouts.digitsOf(axis)) {
    position += digit.inRegisters() ? 0 : lane / digit.threadStride % digit.extent * weight;
    weight *= digit.extent;
  }
  return position;
}

/// The lanes that are served together have equal phases.
int64_t phaseOf(const Pattern &pattern, int64_t lane) {
  if (pattern.bytes < 16 || pattern.writes)
    return lane / (kBankBytes / std::max<int64_t>(pattern.bytes, 4));
  return lane / 32 * 4 + (lane / 4 % 4 ^ lane / 16 % 2);
}

/// Conflicts first; then masks, which each cost instructions, and those of high bits also registers.
int64_t costOf(ArrayRef<int64_t> masks, ArrayRef<Pattern> patterns, simt::BufferAttr buffer) {
  int64_t cost = 0, width = buffer.panelWidth(), rowBytes = buffer.swizzleBytes(),
          panelBytes = buffer.panelBytes(), elementBytes = buffer.elementBytes();
  for (auto [bit, mask] : llvm::enumerate(masks))
    cost += !mask ? 0 : bit < 4 ? 1 : 4;
  for (const Pattern &pattern : patterns) {
    SmallVector<int64_t> occupant(kWaveLanes * kBankBytes / 32, -1);
    for (auto [lane, place] : llvm::enumerate(pattern.places)) {
      auto [row, column] = place;
      int64_t offset = column / width * panelBytes + row * rowBytes + column % width * elementBytes;
      for (auto [bit, mask] : llvm::enumerate(masks))
        offset ^= row >> bit & 1 ? mask : 0;
      int64_t &word = occupant[(phaseOf(pattern, int64_t(lane)) * kBankBytes + offset % kBankBytes) / 4];
      cost += word >= 0 && word != offset / 4 ? 100 : 0;
      word = offset / 4;
    }
  }
  return cost;
}

SmallVector<int64_t> searchMasks(ArrayRef<Pattern> patterns, simt::BufferAttr buffer) {
  constexpr int kStarts = 12;
  int64_t piece = 4;
  for (const Pattern &pattern : patterns)
    piece = std::max(piece, pattern.bytes);
  // A bit may flip the lower bits of the row, and not itself.
  auto choicesFor = [&](int64_t bit) { return std::min(kBankBytes, buffer.swizzleBytes() << bit) / piece; };
  SmallVector<int64_t> best(kRowBits), masks = best;
  int64_t least = costOf(best, patterns, buffer);
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): the code must be the same each time
  for (int start = 0; start < kStarts && least >= 100; ++start) {
    int64_t cost = costOf(masks, patterns, buffer);
    for (bool improved = true; std::exchange(improved, false);)
      for (auto [bit, mask] : llvm::enumerate(masks))
        for (int64_t choice : llvm::seq(choicesFor(int64_t(bit)))) {
          int64_t before = std::exchange(mask, choice * piece);
          if (int64_t other = costOf(masks, patterns, buffer); other < cost)
            std::tie(cost, improved) = std::pair(other, true);
          else
            mask = before;
        }
    if (cost < least)
      std::tie(best, least) = std::pair(masks, cost);
    for (auto [bit, mask] : llvm::enumerate(masks))
      mask = int64_t(random()) % choicesFor(int64_t(bit)) * piece;
  }
  while (!best.empty() && !best.back())
    best.pop_back();
  return best;
}

} // namespace

ArrayRef<int64_t> Lowering::masksOf(simt::BufferAttr buffer) {
  auto [known, isNew] = swizzles.try_emplace(buffer);
  if (!isNew)
    return known->second;
  SmallVector<Pattern> patterns;
  auto add = [&](int64_t elements, bool writes, function_ref<std::pair<int64_t, int64_t>(int64_t)> placeOf) {
    patterns.push_back(
        {elements * buffer.elementBytes(), writes, llvm::map_to_vector(llvm::seq(kWaveLanes), placeOf)});
  };
  kernel.walk([&](simt::StageOp stage) {
    if (Layouts own(stage); stage.getType().getBuffers().front() == buffer)
      add(std::gcd(own.runLength(buffer.innerAxis()), longestRunIn(buffer)), true, [&](int64_t lane) {
        return std::pair(positionOfLane(own, buffer.outerAxis(), lane),
                         positionOfLane(own, buffer.innerAxis(), lane));
      });
  });
  kernel.walk([&](simt::ProductOp product) {
    Layouts own(kernel);
    int64_t run = longestRunIn(buffer);
    auto left = dyn_cast<simt::SlotType>(product.getLhs().getType());
    if (buffer.getInner() != product.contractedAxis().name)
      return;
    if (left && left.getBuffers()[product.getLhsBuffer()] == buffer)
      add(run, false, [&](int64_t lane) {
        return std::pair(positionOfLane(own, product.rowAxis(), lane), lane / 16 * run);
      });
    if (product.rightBuffer() == buffer)
      add(run, false, [&](int64_t lane) {
        return std::pair(lane / 4 % 4 * own.runLength(product.columnAxis()) + lane % 4, lane / 16 * run);
      });
  });
  return known->second = searchMasks(patterns, buffer);
}

Value Lowering::swizzle(simt::BufferAttr buffer, Value row, Value offset) {
  for (auto [bit, mask] : llvm::enumerate(masksOf(buffer)))
    if (mask)
      offset = arith::XOrIOp::create(b, offset, b.multiply(b.digit(row, int64_t{1} << bit, 2), mask));
  return offset;
}

int64_t Lowering::swizzlePeriod(simt::BufferAttr buffer) {
  return std::max(kBankBytes / buffer.swizzleBytes(), int64_t{1} << masksOf(buffer).size());
}

} // namespace nautilus::amd

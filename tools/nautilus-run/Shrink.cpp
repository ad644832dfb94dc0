#include "Shrink.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace mlir;

namespace nautilus::run {

/// Shrinking aims at the first, and a run that is predicted to stay above the second is refused.
static constexpr double kWantedSeconds = 6, kMostSeconds = 60;
/// Rough rates, on one core: the reference's operations, and elements drawn, converted and compared.
static constexpr double kOperationsPerSecond = 3e8, kElementsPerSecond = 2e7;
/// The emulator works on whole tiles, however few of their rows are wanted.
static constexpr double kEmulatedElementsPerSecond = 4e6;
/// A size above this spans several tiles, and one that is a multiple of the grain keeps rows aligned.
static constexpr int64_t kSeveralTiles = 256, kGrain = 16;

static double predictSeconds(SpecOp spec, const SizeMap &sizes, bool emulated) {
  DictionaryAttr all = valueOf(resolveSizes(spec, sizes));
  reference::Work work = reference::estimateWork(spec, all);
  if (!(work.bytes <= reference::kMostBytes))
    return INFINITY;
  double elements = 0;
  for (ArrayAttr tensors : {spec.getParameters(), spec.getOutputs()})
    for (Expr tensor : exprsOf(tensors)) {
      double count = 1;
      for (int64_t extent : shapeOf(tensor, all))
        count *= extent;
      elements += count;
    }
  return work.operations / kOperationsPerSecond + elements / kElementsPerSecond +
         (emulated ? elements / kEmulatedElementsPerSecond : 0);
}

/// Halves one of the named sizes; false if all are 1. Long ones come down to a few tiles, then those like a
/// batch down to 1, and only then does the rest go on.
static bool halveOne(SizeMap &sizes, ArrayRef<std::string> names) {
  auto urgency = [&](const std::string &name) {
    int64_t size = sizes.at(name);
    return std::pair(size <= 1 ? 0 : size > kSeveralTiles ? 3 : size <= kSeveralTiles / 8 ? 2 : 1, size);
  };
  const auto *next = llvm::max_element(names, [&](auto &a, auto &b) { return urgency(a) < urgency(b); });
  if (next == names.end() || sizes.at(*next) <= 1)
    return false;
  int64_t &size = sizes.at(*next);
  size = size > 2 * kGrain ? llvm::alignTo(size / 2, kGrain) : size / 2;
  return true;
}

/// Halves the largest of the named sizes. Small static ones, such as counts of heads, often divide each
/// other.
static bool halveLargest(SizeMap &sizes, ArrayRef<std::string> names) {
  const auto *next = llvm::max_element(names, [&](auto &a, auto &b) { return sizes.at(a) < sizes.at(b); });
  return next != names.end() && halveOne(sizes, *next);
}

SizeMap shrinkSizes(const Source &source, const SpecSizes &sizes, bool emulated) {
  SpecOp spec = source.spec();
  SizeMap all = merged(sizes.statics, sizes.run);
  auto seconds = [&] { return predictSeconds(spec, all, emulated); };
  // Once the static sizes account for most of the time, smaller dynamic ones would only test less.
  SizeMap least = all;
  for (const std::string &name : sizes.free)
    least[name] = std::min<int64_t>(least[name], 1);
  const double floor = predictSeconds(spec, least, emulated);

  if (floor <= kMostSeconds) {
    const double goal = std::max(emulated ? kWantedSeconds : kMostSeconds / 3, 1.25 * floor);
    while (seconds() > goal && halveOne(all, sizes.free))
      ;
    std::erase_if(all, [&](const auto &size) { return sizes.statics.contains(size.first); });
    return all;
  }
  // The user has asked for these very sizes.
  if (sizes.free.size() < sizes.run.size())
    return sizes.run;

  all = least;
  auto statics = llvm::to_vector_of<std::string>(llvm::make_first_range(sizes.statics));
  while (seconds() > kWantedSeconds / 4 && halveLargest(all, statics))
    ;
  SizeMap smaller;
  for (const auto &[name, value] : sizes.statics)
    if (all.at(name) != value)
      smaller[name] = all.at(name);
  source.fail(llvm::formatv("'{0}' is too large for {1}, even with every dynamic size at 1",
                            spec.getSymName(), emulated ? "the emulator" : "the reference interpreter"),
              smaller.empty() ? "declare its large dimensions as sizes, or use --compile-only"
                              : "add --size " + formatSizes(smaller, ",") + ", or use --compile-only");
}

} // namespace nautilus::run

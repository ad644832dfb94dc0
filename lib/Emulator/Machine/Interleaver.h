// The seeded choices of a scheduler: which warp runs next, and for how long.
#pragma once

#include <cstdint>
#include <vector>

namespace nautilus::emulator {

class Interleaver {
public:
  /// A cluster that executes more warp instructions than this is taken to loop for ever.
  static constexpr int64_t mostInstructions = 1ll << 31;

  explicit Interleaver(uint64_t seed) : state(seed) {}

  /// SplitMix64.
  uint64_t random() {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  /// Null if none is ready.
  template <typename Runner, typename Predicate>
  Runner *pick(std::vector<Runner> &runners, Predicate isReady) {
    const auto count = runners.size();
    for (auto left = count, at = random() % count; left; --left, at = (at + 1) % count)
      if (isReady(runners[at]))
        return &runners[at];
    return nullptr;
  }

  /// In instructions.
  int64_t turnLength() { return 16 << random() % 10; }

private:
  uint64_t state;
};

} // namespace nautilus::emulator

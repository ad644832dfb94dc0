// The GPUs that the emulator stands in for.
#pragma once

#include <cstdint>

namespace nautilus::emulator {

/// What they have in common.
namespace limits {
constexpr uint32_t threads = 1024;
constexpr uint32_t blockDepth = 64;
constexpr uint32_t gridWidth = 0x7fffffff;
constexpr uint32_t gridHeight = 65535;
constexpr uint32_t registers = 65536;
constexpr uint32_t namedBarriers = 16;
constexpr uint32_t defaultSharedBytes = 48 << 10;
constexpr uint32_t localBytes = 512 << 10;
constexpr uint32_t parameterBytes = 32764;
} // namespace limits

/// How a tensor core adds, as recorded on hardware.
struct Adder {
  /// How far below the largest exponent a term is truncated, for operands of 8 bits and for wider ones.
  int narrowBits, wideBits;
  /// How many bytes of K go into one sum.
  unsigned depthBytes;
};

struct Model {
  unsigned capability;
  const char *name;
  uint64_t memoryBytes;
  uint32_t processors, l2Bytes, sharedBytes, threadsPerProcessor, clusterBlocks;
  /// All zero where there are no recordings.
  Adder adder;
};

inline constexpr Model models[] = {
    {90, "H100", 80ull << 30, 132, 50 << 20, 227 << 10, 2048, 8, {13, 25, 32}},
    {80, "A100", 80ull << 30, 108, 40 << 20, 163 << 10, 2048, 1, {0, 24, 16}},
    {120, "GeForce RTX 5090", 32ull << 30, 170, 96 << 20, 99 << 10, 1536, 8, {}},
};

} // namespace nautilus::emulator

// The H100 SXM that the emulator stands in for.
#pragma once

#include <cstdint>

namespace nautilus::emulator::limits {

constexpr uint64_t memoryBytes = 80ull << 30;
constexpr uint32_t processors = 132;
constexpr uint32_t l2Bytes = 50 << 20;
constexpr uint32_t threads = 1024;
constexpr uint32_t blockDepth = 64;
constexpr uint32_t gridWidth = 0x7fffffff;
constexpr uint32_t gridHeight = 65535;
constexpr uint32_t clusterBlocks = 8;
constexpr uint32_t registers = 65536;
constexpr uint32_t namedBarriers = 16;
constexpr uint32_t defaultSharedBytes = 48 << 10;
constexpr uint32_t sharedBytes = 227 << 10;
constexpr uint32_t localBytes = 512 << 10;
constexpr uint32_t parameterBytes = 32764;

} // namespace nautilus::emulator::limits

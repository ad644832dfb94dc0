// What each device has, and how fast it is.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace nautilus {

struct CpuFacts {
  std::string triple, model, features; // as LLVM spells them
  int vectorBytes = 0, vectorRegisters = 0;
  int64_t l1Bytes = 0, l2Bytes = 0;
};

struct GpuFacts {
  std::string architecture; // as the assembler spells it
  int computeCapability = 0;
  int64_t sharedBytes = 0; // the most that one block may have
  int registers = 0, registersPerThread = 0;
  bool bulkCopies = false;    // boxes copied by an engine, behind transaction barriers
  bool groupProducts = false; // asynchronous products by groups of four warps, out of shared memory
  /// For each processor and cycle.
  int matrixFlops = 0, arithmeticLanes = 0, specialFunctionLanes = 0, copyBytes = 0;
  /// Cycles until the first bytes come from memory, and from a product's end until its wait returns.
  int memoryLatency = 0, productLatency = 0;
};

struct Device {
  std::string name;
  /// Independent processors. A schedule must not depend on a CPU's, or results would depend on its threads,
  /// so there it is a fixed number.
  int processors = 0;
  double hertz = 0, memoryBytesPerSecond = 0;
  int64_t lastCacheBytes = 0;
  /// What the aligned variant asks of rows, in bytes; 0 asks only for a unit stride.
  int rowAlignment = 0;
  std::optional<CpuFacts> cpu;
  std::optional<GpuFacts> gpu;
};

/// Null for an unknown name. "cpu" is the host.
const Device *findDevice(std::string_view name);

std::span<const Device> cpuDevices();
std::span<const Device> gpuDevices();

} // namespace nautilus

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

enum class Vendor : uint8_t { Nvidia, Amd };

/// How a warp holds 16 rows of a matrix instruction's result, and of its left factor.
struct FragmentFacts {
  /// So many lanes, this far apart, hold different rows. Registers count the rest of the 16.
  int rowLanes = 8, rowLaneStride = 4;
  /// Four lanes, this far apart, share a row. Each holds runs of so many neighbouring columns.
  int columnLaneStride = 1, columnRun = 2;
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

  Vendor vendor = Vendor::Nvidia;
  int warpLanes = 32;
  FragmentFacts fragments;
  /// What the blocks on one processor have between them, less what the system keeps.
  int64_t sharedBytesOfProcessor = 0;
  bool asyncCopies = true;      // a thread copies to shared memory, past its registers
  bool transposingLoads = true; // fragments are read from shared memory along either axis
  bool byteConversions = true;  // instructions convert to and from the language's 8-bit reals
  bool warpPriorities = false;  // a warp may ask to issue before the others
  /// The longest sum of products of 8-bit reals that the matrix units keep in full precision, or near enough.
  int64_t byteProductTerms = 0;
  /// Blocks are dealt out in turn to so many dies, each with a cache of its own.
  int dies = 1;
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

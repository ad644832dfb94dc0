#include "nautilus/Device/Custom.h"
#include "nautilus/Device/Device.h"

namespace nautilus {

std::span<const Device> gpuDevices() {
  static const Device devices[] = {
      // H100 SXM, at the clock that it holds under a long product.
      {.name = "sm_90",
       .processors = 132,
       .hertz = 1.7e9,
       .memoryBytesPerSecond = 3.0e12,
       .lastCacheBytes = 50 << 20,
       .rowAlignment = 16,
       .gpu = GpuFacts{.architecture = "sm_90a",
                       .computeCapability = 90,
                       .sharedBytes = 227 << 10,
                       .registers = 65536,
                       .registersPerThread = 255,
                       .bulkCopies = true,
                       .groupProducts = true,
                       .matrixFlops = 4096,
                       .arithmeticLanes = 128,
                       .specialFunctionLanes = 16,
                       // Together they give the 770 cycles that a bulk copy of 16 KiB takes.
                       .copyBytes = 64,
                       .memoryLatency = 514,
                       .productLatency = 64,
                       // Its 8-bit sums keep some 14 bits.
                       .byteProductTerms = 128}},
      // RTX 5090.
      {.name = "sm_120",
       .processors = 170,
       .hertz = 2.4e9,
       .memoryBytesPerSecond = 1.8e12,
       .lastCacheBytes = 96 << 20,
       .rowAlignment = 16,
       .gpu = GpuFacts{.architecture = "sm_120",
                       .computeCapability = 120,
                       .sharedBytes = 99 << 10,
                       .registers = 65536,
                       .registersPerThread = 255,
                       .matrixFlops = 512,
                       .arithmeticLanes = 128,
                       .specialFunctionLanes = 16,
                       .copyBytes = 32,
                       .memoryLatency = 600,
                       .sharedBytesOfProcessor = 98 << 10,
                       .byteProductTerms = INT64_MAX}},
      // A100. A block keeps to the shared memory of sm_86 and sm_89, so that they run the same code.
      {.name = "sm_80",
       .processors = 108,
       .hertz = 1.41e9,
       .memoryBytesPerSecond = 1.8e12,
       .lastCacheBytes = 40 << 20,
       .rowAlignment = 16,
       .gpu = GpuFacts{.architecture = "sm_80",
                       .computeCapability = 80,
                       .sharedBytes = 99 << 10,
                       .registers = 65536,
                       .registersPerThread = 255,
                       .matrixFlops = 2048,
                       .arithmeticLanes = 64,
                       .specialFunctionLanes = 16,
                       .copyBytes = 40,
                       .memoryLatency = 600,
                       .sharedBytesOfProcessor = 162 << 10,
                       .byteConversions = false}},
      // MI300X. Only half of a thread's 512 registers serve ordinary arithmetic.
      {.name = "gfx942",
       .processors = 304,
       .hertz = 2.1e9,
       .memoryBytesPerSecond = 5.3e12,
       .lastCacheBytes = 32 << 20,
       .rowAlignment = 16,
       .gpu =
           GpuFacts{.architecture = "gfx942",
                    .sharedBytes = 64 << 10,
                    .registers = 131072,
                    .registersPerThread = 256,
                    .matrixFlops = 2048,
                    .arithmeticLanes = 64,
                    .specialFunctionLanes = 16,
                    .copyBytes = 40,
                    .memoryLatency = 800,
                    .vendor = Vendor::Amd,
                    .warpLanes = 64,
                    .fragments = {.rowLanes = 16, .rowLaneStride = 1, .columnLaneStride = 16, .columnRun = 8},
                    .sharedBytesOfProcessor = 64 << 10,
                    .asyncCopies = false,
                    .transposingLoads = false,
                    .byteConversions = false,
                    .warpPriorities = true,
                    .dies = 8}},
  };
  return devices;
}

const Device *findDevice(std::string_view name) {
  for (std::span<const Device> family : {cpuDevices(), gpuDevices()})
    for (const Device &device : family)
      if (device.name == name)
        return &device;
  return findAddedDevice(name);
}

} // namespace nautilus

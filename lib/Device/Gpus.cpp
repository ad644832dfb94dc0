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
                       .productLatency = 64}},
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

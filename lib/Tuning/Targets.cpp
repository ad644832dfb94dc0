#include "nautilus/Tuning/Targets.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Machine.h"

namespace nautilus {

const Device &findTarget(std::string_view name) {
  if (name == "native")
    for (const Device &device : gpuDevices())
      if (hasGpuFor(device.name))
        return device;
  if (name == "native" || name.empty())
    return cpuDevices().front();
  if (const Device *device = findDevice(name))
    return *device;
  std::string known;
  for (std::span<const Device> family : {cpuDevices(), gpuDevices()})
    for (const Device &device : family)
      known += device.name + ", ";
  throw InputError("this version has no target '" + std::string(name) + "'; choose from " + known + "native");
}

} // namespace nautilus

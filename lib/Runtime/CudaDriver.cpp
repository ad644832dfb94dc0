#include "CudaDriver.h"

#include "nautilus/Emulator/Emulator.h"
#include "nautilus/Module/Error.h"

#include <dlfcn.h>

namespace nautilus::cuda {

Driver::Driver(const std::string &path)
    : library([&] {
        void *opened = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
        if (!opened)
          throw InputError(std::string("cannot open the driver: ") + dlerror());
        return opened;
      }()) {}

void *Driver::find(const char *symbol) const { return dlsym(library, symbol); }

void Driver::fail(const char *function, int status) const {
  if (!status)
    throw InputError(std::string("the driver lacks ") + function + "; install one for CUDA 12 or later");
  const char *name = nullptr;
  std::string message = std::string(function) + " failed with " +
                        (getErrorName.unchecked(status, &name) || !name ? std::to_string(status) : name);
  if (status == kOutOfMemory)
    throw InputError(message + "; use smaller sizes");
  auto lastFault = reinterpret_cast<decltype(&nautilusEmulatorLastFault)>(find("nautilusEmulatorLastFault"));
  if (lastFault && *lastFault())
    message += std::string(": ") + lastFault();
  throw Fault(message);
}

} // namespace nautilus::cuda

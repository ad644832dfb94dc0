#include "DriverLibrary.h"

#include "nautilus/Emulator/Emulator.h"
#include "nautilus/Module/Error.h"

#include <dlfcn.h>

namespace nautilus {

/// In CUDA and in HIP.
constexpr int kOutOfMemory = 2;

DriverLibrary::DriverLibrary(const std::vector<std::string> &paths, const char *recent) : recent(recent) {
  for (const std::string &path : paths)
    if ((library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)))
      return;
  throw InputError(std::string("cannot open the driver: ") + dlerror());
}

void *DriverLibrary::find(const char *symbol) const { return dlsym(library, symbol); }

void DriverLibrary::fail(const char *function, int status) const {
  if (!status)
    throw InputError(std::string("the driver is too old, as it lacks ") + function + "; install " + recent);
  std::string message = std::string(function) + " failed with " + nameOf(status);
  if (status == kOutOfMemory)
    throw InputError(message + "; use smaller sizes");
  auto lastFault = reinterpret_cast<decltype(&nautilusEmulatorLastFault)>(find("nautilusEmulatorLastFault"));
  if (lastFault && *lastFault())
    message += std::string(": ") + lastFault();
  throw Fault(message);
}

} // namespace nautilus

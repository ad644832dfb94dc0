// The part of HIP's runtime API that the runtime uses, declared here so that building needs no ROCm.
// test/Runtime/test_hip_headers.py holds it to HIP's headers.
#pragma once

#include "DriverLibrary.h"

#include <cstddef>

namespace nautilus::hip {

using Handle = void *; // a module, function, stream or event

/// hipDeviceProp_tR0600, whose layout is fixed from ROCm 6 on.
struct alignas(8) Properties {
  char name[256];
  char skipped[132];
  int multiProcessorCount;
  char skippedToo[768];
  char gcnArchName[256];
  char rest[56];
};

class Driver : public DriverLibrary {
public:
  explicit Driver(const std::vector<std::string> &paths) : DriverLibrary(paths, "ROCm 6 or later") {}

  std::string nameOf(int status) const override {
    auto getName = reinterpret_cast<const char *(*)(int)>(find("hipGetErrorName"));
    return getName ? getName(status) : std::to_string(status);
  }

  Function<unsigned> init{*this, "hipInit"};
  Function<int *> getDeviceCount{*this, "hipGetDeviceCount"};
  Function<Properties *, int> getDeviceProperties{*this, "hipGetDevicePropertiesR0600"};
  Function<int *> getDevice{*this, "hipGetDevice"};
  Function<int> setDevice{*this, "hipSetDevice"};
  Function<> deviceSynchronize{*this, "hipDeviceSynchronize"};

  Function<void **, size_t> malloc{*this, "hipMalloc"};
  Function<void *> free{*this, "hipFree"};
  Function<void *, const void *, size_t> memcpyToDevice{*this, "hipMemcpyHtoD"};
  Function<void *, void *, size_t> memcpyToHost{*this, "hipMemcpyDtoH"};
  Function<void *, unsigned char, size_t> memset{*this, "hipMemsetD8"};

  Function<Handle *, const void *> moduleLoadData{*this, "hipModuleLoadData"};
  Function<Handle> moduleUnload{*this, "hipModuleUnload"};
  Function<Handle *, Handle, const char *> moduleGetFunction{*this, "hipModuleGetFunction"};
  /// The function, grid, workgroup, bytes of LDS, stream, arguments and extra options.
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void **,
           void **>
      launchKernel{*this, "hipModuleLaunchKernel"};

  Function<Handle *, unsigned> eventCreate{*this, "hipEventCreateWithFlags"};
  Function<Handle> eventDestroy{*this, "hipEventDestroy"};
  Function<Handle, Handle> eventRecord{*this, "hipEventRecord"};
  Function<Handle> eventSynchronize{*this, "hipEventSynchronize"};
  Function<float *, Handle, Handle> eventElapsedTime{*this, "hipEventElapsedTime"};
};

} // namespace nautilus::hip

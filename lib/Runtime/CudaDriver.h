// The part of the CUDA driver API that the runtime uses, declared here so that building needs no CUDA.
#pragma once

#include "DriverLibrary.h"

#include <cstddef>
#include <cstdint>

namespace nautilus::cuda {

using Handle = void *; // a context, module, function, stream or event
using Address = uint64_t;

inline constexpr int kUnsupportedPtxVersion = 222;
inline constexpr int kProcessorCount = 16, kCapabilityMajor = 75, kCapabilityMinor = 76;
inline constexpr int kMostDynamicSharedBytes = 8;
inline constexpr int kMapUint8 = 0, kMapUint16 = 1, kMapUint32 = 2, kMapUint64 = 4;
inline constexpr int kNoInterleave = 0, kPromoteTo128Bytes = 2, kFillWithZero = 0;

class Driver : public DriverLibrary {
public:
  explicit Driver(const std::string &path) : DriverLibrary({path}, "one for CUDA 12 or later") {}

  std::string nameOf(int status) const override {
    const char *name = nullptr;
    return getErrorName.unchecked(status, &name) || !name ? std::to_string(status) : name;
  }

  Function<unsigned> init{*this, "cuInit"};
  Function<int, const char **> getErrorName{*this, "cuGetErrorName"};
  Function<int *> deviceGetCount{*this, "cuDeviceGetCount"};
  Function<int *, int> deviceGet{*this, "cuDeviceGet"};
  Function<char *, int, int> deviceGetName{*this, "cuDeviceGetName"};
  Function<int *, int, int> deviceGetAttribute{*this, "cuDeviceGetAttribute"};

  Function<Handle *, int> primaryContextRetain{*this, "cuDevicePrimaryCtxRetain"};
  Function<int> primaryContextRelease{*this, "cuDevicePrimaryCtxRelease_v2"};
  Function<Handle *> contextGetCurrent{*this, "cuCtxGetCurrent"};
  Function<Handle> contextSetCurrent{*this, "cuCtxSetCurrent"};
  Function<> contextSynchronize{*this, "cuCtxSynchronize"};

  Function<Address *, size_t> memAlloc{*this, "cuMemAlloc_v2"};
  Function<Address> memFree{*this, "cuMemFree_v2"};
  Function<Address, const void *, size_t> memcpyToDevice{*this, "cuMemcpyHtoD_v2"};
  Function<void *, Address, size_t> memcpyToHost{*this, "cuMemcpyDtoH_v2"};
  Function<Address, unsigned char, size_t> memset{*this, "cuMemsetD8_v2"};

  Function<Handle *, const void *> moduleLoadData{*this, "cuModuleLoadData"};
  Function<Handle> moduleUnload{*this, "cuModuleUnload"};
  Function<Handle *, Handle, const char *> moduleGetFunction{*this, "cuModuleGetFunction"};
  Function<Handle, int, int> functionSetAttribute{*this, "cuFuncSetAttribute"};
  /// The function, grid, block, shared bytes, stream, arguments and extra options.
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void **,
           void **>
      launchKernel{*this, "cuLaunchKernel"};
  /// The map, type, rank, base, extents, strides, box, steps, interleave, swizzle, promotion and fill.
  Function<void *, int, uint32_t, void *, const uint64_t *, const uint64_t *, const uint32_t *,
           const uint32_t *, int, int, int, int>
      tensorMapEncodeTiled{*this, "cuTensorMapEncodeTiled"};

  Function<Handle *, unsigned> eventCreate{*this, "cuEventCreate"};
  Function<Handle> eventDestroy{*this, "cuEventDestroy_v2"};
  Function<Handle, Handle> eventRecord{*this, "cuEventRecord"};
  Function<Handle> eventSynchronize{*this, "cuEventSynchronize"};
  Function<float *, Handle, Handle> eventElapsedTime{*this, "cuEventElapsedTime"};
};

} // namespace nautilus::cuda

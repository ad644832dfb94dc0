// The driver API for the device, its context and errors.
#include "Driver/Driver.h"

#include <cstdio>

namespace nautilus::emulator {

thread_local std::vector<void *> Driver::contextStack;

Driver &Driver::get() {
  static Driver *driver = new Driver;
  return *driver;
}

void require(const Driver &driver, Needs needs) {
  if (needs != Needs::Nothing && !driver.initialised)
    fail(Status::NotInitialized, "cuInit has not been called");
  if (needs == Needs::Context && (Driver::contextStack.empty() || !driver.contextUsers))
    fail(Status::InvalidContext, "this thread has no current context");
}

namespace {

template <typename Body>
Status onDevice(int ordinal, Body body) {
  return enter(Needs::Initialisation, [&](Driver &driver) {
    if (ordinal != 0)
      fail(Status::InvalidDevice, "the emulator has one device, and no device %d", ordinal);
    body(driver);
  });
}

/// By the numbers of CUdevice_attribute.
std::map<int, uint32_t> attributesOf(const Model &model) {
  return {
      {1, limits::threads},                 // MAX_THREADS_PER_BLOCK
      {2, limits::threads},                 // MAX_BLOCK_DIM_X
      {3, limits::threads},                 // MAX_BLOCK_DIM_Y
      {4, limits::blockDepth},              // MAX_BLOCK_DIM_Z
      {5, limits::gridWidth},               // MAX_GRID_DIM_X
      {6, limits::gridHeight},              // MAX_GRID_DIM_Y
      {7, limits::gridHeight},              // MAX_GRID_DIM_Z
      {8, limits::defaultSharedBytes},      // MAX_SHARED_MEMORY_PER_BLOCK
      {10, warpSize},                       // WARP_SIZE
      {12, limits::registers},              // MAX_REGISTERS_PER_BLOCK
      {16, model.processors},               // MULTIPROCESSOR_COUNT
      {38, model.l2Bytes},                  // L2_CACHE_SIZE
      {39, model.threadsPerProcessor},      // MAX_THREADS_PER_MULTIPROCESSOR
      {41, 1},                              // UNIFIED_ADDRESSING
      {75, model.capability / 10},          // COMPUTE_CAPABILITY_MAJOR
      {76, model.capability % 10},          // COMPUTE_CAPABILITY_MINOR
      {81, model.sharedBytes + sharedBase}, // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
      {82, limits::registers},              // MAX_REGISTERS_PER_MULTIPROCESSOR
      {97, model.sharedBytes},              // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
      {111, sharedBase},                    // RESERVED_SHARED_MEMORY_PER_BLOCK
      {115, 0},                             // MEMORY_POOLS_SUPPORTED
      {120, model.clusterBlocks > 1},       // CLUSTER_LAUNCH
      {127, model.capability >= 90},        // TENSOR_MAP_ACCESS_SUPPORTED
  };
}

struct StatusText {
  Status status;
  const char *name, *description;
};

constexpr StatusText statusTexts[] = {
    {Status::Success, "CUDA_SUCCESS", "no error"},
    {Status::InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {Status::OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {Status::NotInitialized, "CUDA_ERROR_NOT_INITIALIZED", "the driver is not initialised"},
    {Status::InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {Status::InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "no valid context"},
    {Status::InvalidPtx, "CUDA_ERROR_INVALID_PTX", "the PTX could not be loaded"},
    {Status::InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "invalid handle"},
    {Status::NotFound, "CUDA_ERROR_NOT_FOUND", "no such symbol"},
    {Status::IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "a kernel accessed memory out of bounds"},
    {Status::LaunchOutOfResources, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES",
     "the launch needs too many resources"},
    {Status::LaunchTimeout, "CUDA_ERROR_LAUNCH_TIMEOUT", "a kernel would never finish"},
    {Status::IllegalInstruction, "CUDA_ERROR_ILLEGAL_INSTRUCTION",
     "a kernel executed an illegal instruction"},
    {Status::MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "a kernel used a misaligned address"},
    {Status::LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "a kernel failed"},
    {Status::InvalidClusterSize, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
};

Status describe(Status status, const char **text, const char *StatusText::*which) {
  const StatusText *found = std::ranges::find(statusTexts, status, &StatusText::status);
  if (text)
    *text = found == std::end(statusTexts) ? nullptr : found->*which;
  return text && *text ? Status::Success : Status::InvalidValue;
}

void checkContext(Driver &driver, void *context) {
  if (context != &driver || !driver.contextUsers)
    fail(Status::InvalidContext, "that is not a retained context");
}

} // namespace

NAUTILUS_EXPORT Status cuInit(unsigned flags) {
  return enter(Needs::Nothing, [&](Driver &driver) {
    if (flags)
      fail(Status::InvalidValue, "cuInit takes no flags");
    driver.initialised = true;
  });
}

NAUTILUS_EXPORT Status cuDriverGetVersion(int *version) {
  return enter(Needs::Nothing, [&](Driver &) { at(version) = 13000; });
}

NAUTILUS_EXPORT Status cuGetErrorName(Status status, const char **text) {
  return describe(status, text, &StatusText::name);
}

NAUTILUS_EXPORT Status cuGetErrorString(Status status, const char **text) {
  return describe(status, text, &StatusText::description);
}

NAUTILUS_EXPORT Status cuDeviceGetCount(int *count) {
  return enter(Needs::Initialisation, [&](Driver &) { at(count) = 1; });
}

NAUTILUS_EXPORT Status cuDeviceGet(int *device, int ordinal) {
  return onDevice(ordinal, [&](Driver &) { at(device) = 0; });
}

NAUTILUS_EXPORT Status cuDeviceGetName(char *name, int length, int device) {
  return onDevice(device, [&](Driver &driver) {
    std::snprintf(&at(name), std::max(length, 0), "Emulated NVIDIA %s", driver.device.model.name);
  });
}

NAUTILUS_EXPORT Status cuDeviceTotalMem_v2(size_t *bytes, int device) {
  return onDevice(device, [&](Driver &driver) { at(bytes) = driver.device.model.memoryBytes; });
}

NAUTILUS_EXPORT Status cuDeviceGetAttribute(int *value, int attribute, int device) {
  return onDevice(device, [&](Driver &driver) {
    const std::map<int, uint32_t> attributes = attributesOf(driver.device.model);
    const auto found = attributes.find(attribute);
    if (found == attributes.end())
      fail(Status::InvalidValue, "the emulator does not know device attribute %d", attribute);
    at(value) = int(found->second);
  });
}

NAUTILUS_EXPORT Status cuDevicePrimaryCtxRetain(void **context, int device) {
  return onDevice(device, [&](Driver &driver) {
    at(context) = &driver;
    ++driver.contextUsers;
  });
}

NAUTILUS_EXPORT Status cuDevicePrimaryCtxRelease_v2(int device) {
  return onDevice(device, [&](Driver &driver) {
    checkContext(driver, &driver);
    --driver.contextUsers;
  });
}

NAUTILUS_EXPORT Status cuCtxSetCurrent(void *context) {
  return enter(Needs::Initialisation, [&](Driver &driver) {
    if (context)
      checkContext(driver, context);
    if (!Driver::contextStack.empty())
      Driver::contextStack.pop_back();
    if (context)
      Driver::contextStack.push_back(context);
  });
}

NAUTILUS_EXPORT Status cuCtxGetCurrent(void **context) {
  return enter(Needs::Initialisation, [&](Driver &) {
    at(context) = Driver::contextStack.empty() ? nullptr : Driver::contextStack.back();
  });
}

NAUTILUS_EXPORT Status cuCtxPushCurrent_v2(void *context) {
  return enter(Needs::Initialisation, [&](Driver &driver) {
    checkContext(driver, context);
    Driver::contextStack.push_back(context);
  });
}

NAUTILUS_EXPORT Status cuCtxPopCurrent_v2(void **context) {
  return enter(Needs::Context, [&](Driver &) {
    if (context)
      *context = Driver::contextStack.back();
    Driver::contextStack.pop_back();
  });
}

NAUTILUS_EXPORT Status cuCtxGetDevice(int *device) {
  return enter(Needs::Context, [&](Driver &) { at(device) = 0; });
}

// A launch has finished when it returns, so there is never anything to wait for.
NAUTILUS_EXPORT Status cuCtxSynchronize() {
  return enter(Needs::Context, [](Driver &) {});
}

NAUTILUS_EXPORT Status cuStreamSynchronize(void *) { return cuCtxSynchronize(); }

State &libraryState() { return Driver::get(); }

NAUTILUS_EXPORT int nautilusEmulatorSetDevice(int capability) {
  return int(enter(Needs::Nothing, [&](Driver &driver) {
    const Model *model = std::ranges::find(models, unsigned(capability), &Model::capability);
    if (model == std::end(models))
      fail(Status::InvalidValue, "the emulator has devices of compute capability 80, 90 and 120, not %d",
           capability);
    driver.device.model = *model;
    driver.device.memory.cache = Cache(model->l2Bytes);
  }));
}

} // namespace nautilus::emulator

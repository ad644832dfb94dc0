// The part of HIP's runtime API that loads and launches modules, under libamdhip64's symbol names.
#include "Amd/Workgroup.h"
#include "Driver/State.h"

namespace nautilus::emulator {
namespace {

/// Its last cache is the Infinity Cache, which is all that lies between the dies and DRAM.
constexpr Model mi300x{0, "AMD Instinct MI300X", 192ull << 30, 304, 256 << 20, 64 << 10, 2048, 1, {}};

struct Hip : State {
  Hip() : State(mi300x) {}
  /// Never destroyed, so that a client's own destructors may still call it.
  static Hip &get() {
    static Hip *hip = new Hip;
    return *hip;
  }

  std::list<amd::Program>::iterator program(const void *handle) {
    auto found =
        std::ranges::find(programs, handle, [](const amd::Program &one) -> const void * { return &one; });
    if (found == programs.end())
      fail(Status::InvalidHandle, "no such module is loaded");
    return found;
  }

  const amd::Kernel &kernel(const void *handle) const {
    for (const amd::Program &program : programs)
      for (const amd::Kernel &one : program.kernels)
        if (&one == handle)
          return one;
    fail(Status::InvalidHandle, "no loaded module has such a function");
  }

  std::list<amd::Program> programs;
};

void requireDevice(int ordinal) {
  if (ordinal)
    fail(Status::InvalidDevice, "the emulator has only device 0, not %d", ordinal);
}

void checkLaunch(const Device &device, const amd::Kernel &kernel, const amd::Launch &launch) {
  for (unsigned axis = 0; axis < 3; ++axis)
    if (uint64_t threads = uint64_t(launch.grid[axis]) * launch.block[axis];
        !threads || threads >> 32 || launch.block[axis] > limits::threads)
      fail(Status::InvalidValue,
           "launch: %u workgroups of %u threads along an axis; it needs 1 to 2^32 - 1 threads, at most %u in "
           "a workgroup",
           launch.grid[axis], launch.block[axis], limits::threads);
  const unsigned most = std::min(kernel.mostThreads, limits::threads);
  if (const uint64_t threads = syntax::volume(launch.block); threads < kernel.fewestThreads || threads > most)
    fail(Status::InvalidValue, "launch: %lu threads, but the kernel is compiled for %u to %u", threads,
         kernel.fewestThreads, most);
  if (const uint64_t bytes = uint64_t(kernel.staticLdsBytes) + launch.ldsBytes;
      bytes > device.model.sharedBytes)
    fail(Status::InvalidValue, "launch: %lu bytes of LDS, but a workgroup can have only %u", bytes,
         device.model.sharedBytes);
  if (device.hardwareRounding)
    fail(Status::InvalidValue, "launch: the emulator has no model of how an %s rounds", device.model.name);
}

} // namespace

State &libraryState() { return Hip::get(); }

NAUTILUS_EXPORT const char *hipGetErrorName(Status status) {
  constexpr std::pair<Status, const char *> names[] = {
      {Status::Success, "hipSuccess"},
      {Status::InvalidValue, "hipErrorInvalidValue"},
      {Status::OutOfMemory, "hipErrorOutOfMemory"},
      {Status::InvalidDevice, "hipErrorInvalidDevice"},
      {Status::InvalidPtx, "hipErrorInvalidKernelFile"},
      {Status::InvalidHandle, "hipErrorInvalidHandle"},
      {Status::NotFound, "hipErrorNotFound"},
      {Status::IllegalAddress, "hipErrorIllegalAddress"},
      {Status::LaunchTimeout, "hipErrorLaunchTimeOut"},
      {Status::LaunchFailed, "hipErrorLaunchFailure"},
  };
  for (auto [known, name] : names)
    if (known == status)
      return name;
  return "hipErrorUnknown";
}

NAUTILUS_EXPORT Status hipInit(unsigned flags) { return flags ? Status::InvalidValue : Status::Success; }
NAUTILUS_EXPORT Status hipDeviceSynchronize() { return Status::Success; }
NAUTILUS_EXPORT Status hipGetDeviceCount(int *count) {
  return guard([&](State &) { at(count) = 1; });
}
NAUTILUS_EXPORT Status hipGetDevice(int *ordinal) {
  return guard([&](State &) { at(ordinal) = 0; });
}
NAUTILUS_EXPORT Status hipSetDevice(int ordinal) {
  return guard([&](State &) { requireDevice(ordinal); });
}

/// Fills in the name, the number of compute units and the architecture, and zeroes the other fields.
NAUTILUS_EXPORT Status hipGetDevicePropertiesR0600(char *properties, int ordinal) {
  constexpr size_t size = 1472, multiProcessorCount = 388, gcnArchName = 1160;
  constexpr char architecture[] = "gfx942:sramecc+:xnack-";
  return guard([&](State &) {
    requireDevice(ordinal);
    std::strncpy(&at(properties), mi300x.name, size);
    std::memcpy(properties + multiProcessorCount, &mi300x.processors, sizeof(int));
    std::memcpy(properties + gcnArchName, architecture, sizeof(architecture));
  });
}

NAUTILUS_EXPORT Status hipMalloc(uint64_t *address, size_t bytes) {
  return guard([&](State &state) { at(address) = bytes ? state.device.memory.allocate(bytes) : 0; });
}

NAUTILUS_EXPORT Status hipFree(uint64_t address) {
  return guard([&](State &state) {
    if (address)
      state.device.memory.release(address);
  });
}

NAUTILUS_EXPORT Status hipMemcpyHtoD(uint64_t target, const char *source, size_t bytes) {
  return guard([&](State &state) {
    if (bytes)
      std::memcpy(state.device.memory.forHost(target, bytes, true), &at(source), bytes);
  });
}

NAUTILUS_EXPORT Status hipMemcpyDtoH(char *target, uint64_t source, size_t bytes) {
  return guard([&](State &state) {
    if (bytes)
      std::memcpy(&at(target), state.device.memory.forHost(source, bytes, false), bytes);
  });
}

NAUTILUS_EXPORT Status hipMemsetD8(uint64_t target, uint8_t value, size_t bytes) {
  return guard([&](State &state) {
    if (bytes)
      std::memset(state.device.memory.forHost(target, bytes, true), value, bytes);
  });
}

NAUTILUS_EXPORT Status hipModuleLoadData(void **module, const char *image) {
  return guard([&](State &state) {
    state.lastFault.clear();
    void *&handle = at(module);
    handle = &Hip::get().programs.emplace_back(&at(image), state.device.memory);
  });
}

NAUTILUS_EXPORT Status hipModuleUnload(void *module) {
  return guard([&](State &) { Hip::get().programs.erase(Hip::get().program(module)); });
}

NAUTILUS_EXPORT Status hipModuleGetFunction(void **function, void *module, const char *name) {
  return guard([&](State &) {
    std::list<amd::Kernel> &kernels = Hip::get().program(module)->kernels;
    auto found = std::ranges::find(kernels, std::string(&at(name)), &amd::Kernel::name);
    if (found == kernels.end())
      fail(Status::NotFound, "the module has no kernel %.80s", name);
    at(function) = &*found;
  });
}

NAUTILUS_EXPORT Status hipModuleLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                                             unsigned blockX, unsigned blockY, unsigned blockZ,
                                             unsigned ldsBytes, void *stream, const char **arguments,
                                             void **extra) {
  const Status status = guard([&](State &state) {
    state.lastFault.clear();
    const amd::Kernel &kernel = Hip::get().kernel(function);
    amd::Launch launch{{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, ldsBytes};
    checkLaunch(state.device, kernel, launch);
    if (extra)
      fail(Status::InvalidValue, "launch: the emulator takes arguments only as kernelParams");
    for (const amd::Value &parameter : kernel.parameters) {
      uint64_t bits = 0;
      std::memcpy(&bits, &at(at(arguments)), (parameter.bits + 7) / 8);
      launch.arguments.push_back(bits & parameter.ones());
      ++arguments;
    }
    amd::Workgroup(state.device, kernel, launch).runGrid();
  });
  // HIP has no status for a misaligned address.
  return status == Status::MisalignedAddress ? Status::IllegalAddress : status;
}

} // namespace nautilus::emulator

// The driver API for modules, functions and launches.
#include "Driver/Driver.h"

namespace nautilus::emulator {

std::list<Program>::iterator Driver::program(const void *handle) {
  auto found = std::ranges::find_if(programs, [&](const Program &program) { return &program == handle; });
  if (found == programs.end())
    fail(Status::InvalidHandle, "that is not a loaded module");
  return found;
}

Kernel &Driver::kernel(const void *handle) {
  for (Program &program : programs)
    for (Kernel &kernel : program.kernels)
      if (&kernel == handle)
        return kernel;
  fail(Status::InvalidHandle, "that is not a function of a loaded module");
}

namespace {

/// CUfunction_attribute.
enum FunctionAttribute {
  MostThreads = 0,
  StaticSharedBytes = 1,
  LocalBytes = 3,
  Registers = 4,
  BinaryVersion = 6,
  MostDynamicSharedBytes = 8,
  PreferredCarveout = 9,
  NonPortableClusters = 14,
};

/// CUlaunchAttribute.
struct LaunchAttribute {
  enum : int {
    Ignore = 0,
    ClusterSize = 4,
    ClusterScheduling = 5,
    ProgrammaticSerialisation = 6,
    Priority = 8
  } id;
  alignas(8) unsigned value[16];
};

/// CUlaunchConfig.
struct LaunchConfiguration {
  Extent grid, block;
  unsigned sharedBytes;
  void *stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

std::string show(const Extent &extent) { return format("(%u, %u, %u)", extent[0], extent[1], extent[2]); }

uint64_t mostThreadsOf(const Kernel &kernel) {
  const uint64_t bound =
      std::max(syntax::volume(kernel.bounds.requiredThreads), syntax::volume(kernel.bounds.mostThreads));
  return bound ? std::min<uint64_t>(bound, limits::threads) : limits::threads;
}

void check(const Model &model, const Kernel &kernel, const Launch &launch) {
  const char *name = kernel.name.c_str();
  const Extent mostGrid{limits::gridWidth, limits::gridHeight, limits::gridHeight};
  const Extent mostBlock{limits::threads, limits::threads, limits::blockDepth};
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] < 1 || launch.grid[axis] > mostGrid[axis])
      fail(Status::InvalidValue, "launch of %s: the grid %s must be from (1, 1, 1) to %s", name,
           show(launch.grid).c_str(), show(mostGrid).c_str());
    if (launch.block[axis] < 1 || launch.block[axis] > mostBlock[axis])
      fail(Status::InvalidValue, "launch of %s: the block %s must be from (1, 1, 1) to %s", name,
           show(launch.block).c_str(), show(mostBlock).c_str());
    if (launch.cluster[axis] < 1 || launch.cluster[axis] > model.clusterBlocks ||
        launch.grid[axis] % launch.cluster[axis] || syntax::volume(launch.cluster) > model.clusterBlocks)
      fail(Status::InvalidClusterSize,
           "launch of %s: the cluster %s must divide the grid %s, and have at most %u blocks", name,
           show(launch.cluster).c_str(), show(launch.grid).c_str(), model.clusterBlocks);
  }
  const syntax::Bounds &bounds = kernel.bounds;
  const uint64_t threads = syntax::volume(launch.block);
  if (threads > mostThreadsOf(kernel))
    fail(Status::InvalidValue, "launch of %s: the block has %lu threads, and may have %lu", name, threads,
         mostThreadsOf(kernel));
  if (bounds.requiredThreads[0] && launch.block != bounds.requiredThreads)
    fail(Status::InvalidValue, "launch of %s: the block is %s, but .reqntid is %s", name,
         show(launch.block).c_str(), show(bounds.requiredThreads).c_str());
  if (bounds.requiredCluster[0] && launch.cluster != bounds.requiredCluster)
    fail(Status::InvalidClusterSize, "launch of %s: the cluster is %s, but .reqnctapercluster is %s", name,
         show(launch.cluster).c_str(), show(bounds.requiredCluster).c_str());
  if (kernel.usesWarpGroups &&
      (threads + 127) / 128 * 128 * ((bounds.mostRegisters + 7) / 8 * 8) > limits::registers)
    fail(Status::LaunchOutOfResources, "launch of %s: %lu threads of %u registers do not fit a processor",
         name, threads, bounds.mostRegisters);
  if (launch.sharedBytes > kernel.mostDynamicSharedBytes)
    fail(Status::InvalidValue,
         "launch of %s: %u bytes of dynamic shared memory, but the function allows %u; raise that with "
         "cuFuncSetAttribute",
         name, launch.sharedBytes, kernel.mostDynamicSharedBytes);
}

/// The arguments come one by one, or as one buffer in `extra`.
std::vector<uint8_t> gatherParameters(const Kernel &kernel, void **arguments, void **extra) {
  std::vector<uint8_t> bytes(kernel.parameterBytes);
  if (arguments && extra)
    fail(Status::InvalidValue, "launch of %s: the arguments are given in both ways", kernel.name.c_str());
  if (extra) {
    const uint8_t *buffer = nullptr;
    const size_t *size = nullptr;
    for (; *extra; extra += 2) {
      if (const bool isBuffer = reinterpret_cast<uintptr_t>(*extra) == 1; isBuffer)
        buffer = static_cast<const uint8_t *>(extra[1]);
      else
        size = static_cast<const size_t *>(extra[1]);
    }
    if (at(size) < bytes.size())
      fail(Status::InvalidValue, "launch of %s: %zu bytes of arguments for %zu of parameters",
           kernel.name.c_str(), *size, bytes.size());
    std::copy_n(&at(buffer), bytes.size(), bytes.begin());
    return bytes;
  }
  for (const Kernel::Parameter &parameter : kernel.parameters)
    std::copy_n(&at(static_cast<const uint8_t *>(at(arguments++))), parameter.bytes,
                bytes.begin() + parameter.offset);
  return bytes;
}

} // namespace

NAUTILUS_EXPORT Status cuModuleLoadData(void **module, const char *image) {
  return enter(Needs::Context, [&](Driver &driver) {
    driver.lastFault.clear();
    if (at(image) == '\x7f')
      fail(Status::InvalidPtx, "the emulator runs PTX text, not a cubin");
    void *&handle = at(module);
    handle = &driver.programs.emplace_back(image, driver.device.model.capability, driver.device.memory);
  });
}

/// The options steer a JIT compiler, and there is none.
NAUTILUS_EXPORT Status cuModuleLoadDataEx(void **module, const char *image, unsigned, int *, void **) {
  return cuModuleLoadData(module, image);
}

NAUTILUS_EXPORT Status cuModuleUnload(void *module) {
  return enter(Needs::Context, [&](Driver &driver) {
    const auto program = driver.program(module);
    for (uint64_t address : program->allocations)
      driver.device.memory.release(address);
    driver.programs.erase(program);
  });
}

NAUTILUS_EXPORT Status cuModuleGetFunction(void **function, void *module, const char *name) {
  return enter(Needs::Context, [&](Driver &driver) {
    std::vector<Kernel> &kernels = driver.program(module)->kernels;
    const auto found = std::ranges::find(kernels, std::string_view(&at(name)), &Kernel::name);
    if (found == kernels.end())
      fail(Status::NotFound, "the module has no kernel %s", name);
    at(function) = &*found;
  });
}

NAUTILUS_EXPORT Status cuFuncGetAttribute(int *value, int attribute, void *function) {
  return enter(Needs::Context, [&](Driver &driver) {
    const Kernel &kernel = driver.kernel(function);
    const std::map<int, uint64_t> values = {{MostThreads, mostThreadsOf(kernel)},
                                            {StaticSharedBytes, kernel.staticSharedBytes},
                                            {LocalBytes, kernel.localBytes},
                                            {Registers, kernel.bounds.mostRegisters},
                                            {BinaryVersion, driver.device.model.capability},
                                            {MostDynamicSharedBytes, kernel.mostDynamicSharedBytes}};
    if (!values.contains(attribute))
      fail(Status::InvalidValue, "the emulator does not know function attribute %d", attribute);
    at(value) = int(values.at(attribute));
  });
}

NAUTILUS_EXPORT Status cuFuncSetAttribute(void *function, int attribute, int value) {
  return enter(Needs::Context, [&](Driver &driver) {
    Kernel &kernel = driver.kernel(function);
    if (attribute == PreferredCarveout || attribute == NonPortableClusters)
      return;
    if (attribute != MostDynamicSharedBytes)
      fail(Status::InvalidValue, "the emulator cannot set function attribute %d", attribute);
    if (value < 0 || kernel.staticSharedBytes + value > driver.device.model.sharedBytes)
      fail(Status::InvalidValue,
           "%s: %d bytes of dynamic and %u of static shared memory, but a block may have %u",
           kernel.name.c_str(), value, kernel.staticSharedBytes, driver.device.model.sharedBytes);
    kernel.mostDynamicSharedBytes = value;
  });
}

NAUTILUS_EXPORT Status cuLaunchKernelEx(const void *settings, void *function, void **arguments,
                                        void **extra) {
  return enter(Needs::Context, [&](Driver &driver) {
    driver.lastFault.clear();
    const Kernel &kernel = driver.kernel(function);
    const LaunchConfiguration &configuration = at(static_cast<const LaunchConfiguration *>(settings));
    Launch launch{configuration.grid,
                  configuration.block,
                  {1, 1, 1},
                  configuration.sharedBytes,
                  gatherParameters(kernel, arguments, extra)};
    if (kernel.bounds.requiredCluster[0])
      launch.cluster = kernel.bounds.requiredCluster;
    for (unsigned index = 0; index < configuration.attributeCount; ++index) {
      const LaunchAttribute &attribute = (&at(configuration.attributes))[index];
      switch (attribute.id) {
      case LaunchAttribute::ClusterSize:
        std::copy_n(attribute.value, 3, launch.cluster.begin());
        break;
      case LaunchAttribute::Ignore:
      case LaunchAttribute::ClusterScheduling:
      case LaunchAttribute::ProgrammaticSerialisation:
      case LaunchAttribute::Priority:
        break;
      default:
        fail(Status::InvalidValue, "the emulator does not know launch attribute %d", attribute.id);
      }
    }
    check(driver.device.model, kernel, launch);
    Cluster(driver.device, kernel, launch).runGrid();
  });
}

NAUTILUS_EXPORT Status cuLaunchKernel(void *function, unsigned gridX, unsigned gridY, unsigned gridZ,
                                      unsigned blockX, unsigned blockY, unsigned blockZ, unsigned sharedBytes,
                                      void *stream, void **arguments, void **extra) {
  const LaunchConfiguration configuration{
      {gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes, stream};
  return cuLaunchKernelEx(&configuration, function, arguments, extra);
}

} // namespace nautilus::emulator

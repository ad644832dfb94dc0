// An AMD GPU. The emulator is this same code over another library.
#include "GpuMachine.h"
#include "HipDriver.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace nautilus {
namespace {

using hip::Handle;

/// A library that the process has loaded already, as PyTorch does its own, is found by these names too.
std::vector<std::string> hipLibraries() {
  return {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so", "/opt/rocm/lib/libamdhip64.so"};
}

/// The name goes on with features, as in "gfx942:sramecc+:xnack-".
std::string architectureOf(const hip::Properties &properties) {
  return {properties.gcnArchName, std::strcspn(properties.gcnArchName, ":")};
}

struct Gpu {
  Gpu(const std::vector<std::string> &libraries, int ordinal) : driver(libraries), ordinal(ordinal) {
    driver.init(0);
    driver.getDeviceProperties(&properties, ordinal);
  }

  hip::Driver driver;
  int ordinal;
  hip::Properties properties{};
};

/// The driver, with the GPU current for as long as this lasts. Destructors use it, so it cannot throw.
class Current {
public:
  explicit Current(const Gpu &gpu) : gpu(gpu), before(gpu.ordinal) {
    gpu.driver.getDevice.unchecked(&before);
    if (before != gpu.ordinal)
      gpu.driver.setDevice.unchecked(gpu.ordinal);
  }
  Current(const Current &) = delete;
  ~Current() {
    if (before != gpu.ordinal)
      gpu.driver.setDevice.unchecked(before);
  }
  const hip::Driver *operator->() const { return &gpu.driver; }

private:
  const Gpu &gpu;
  int before;
};

class HipKernels : public Kernels {
public:
  HipKernels(const Gpu &gpu, const Variant &variant, const std::string &image) : gpu(gpu), variant(variant) {
    Current driver(gpu);
    Handle handle = nullptr;
    driver->moduleLoadData(&handle, image.c_str());
    module = Owned(handle, [&gpu](Handle loaded) { Current(gpu)->moduleUnload.unchecked(loaded); });
    for (const Launch &launch : variant.launches)
      driver->moduleGetFunction(&functions.emplace_back(), handle, launch.kernel.c_str());
  }

  void launch(size_t position, int64_t tasks, const int64_t *, void **pointers, Stream stream) override {
    const Launch &launch = variant.launches[position];
    const int64_t blocks =
        launch.persistent ? std::min<int64_t>(tasks, gpu.properties.multiProcessorCount) : tasks;
    if (blocks > UINT32_MAX / std::max(launch.threads, 1u))
      throw InputError("'" + launch.kernel + "' would need " + std::to_string(blocks) + " workgroups of " +
                       std::to_string(launch.threads) +
                       " threads, and a grid holds 2^32 - 1 threads; use smaller sizes");
    Current driver(gpu);
    driver->launchKernel(functions[position], blocks, 1, 1, launch.threads, 1, 1,
                         std::min<uint64_t>(launch.scratchBytes, UINT32_MAX), stream, pointers, nullptr);
  }

private:
  const Gpu &gpu;
  const Variant &variant;
  Owned module;
  std::vector<Handle> functions;
};

template <typename Base>
class HipMachine : public Base {
public:
  HipMachine(const std::vector<std::string> &libraries, int ordinal) : gpu(libraries, ordinal) {}

  Machine::Kind kind() const override { return Machine::Kind::Gpu; }
  std::string name() const override { return gpu.properties.name; }

  Machine::Memory allocate(size_t bytes) override {
    void *address = nullptr;
    current()->malloc(&address, std::max<size_t>(bytes, 1));
    return {static_cast<char *>(address), [this](char *memory) { current()->free.unchecked(memory); }};
  }

  void upload(void *to, const void *from, size_t bytes) override {
    if (bytes)
      current()->memcpyToDevice(to, from, bytes);
  }
  void download(void *to, const void *from, size_t bytes) override {
    if (bytes)
      current()->memcpyToHost(to, const_cast<void *>(from), bytes);
  }
  void fill(void *to, unsigned char byte, size_t bytes) override {
    if (bytes)
      current()->memset(to, byte, bytes);
  }

  std::unique_ptr<Kernels> load(const Module &module, const Variant &variant) override {
    const std::string architecture = architectureOf(gpu.properties);
    requireFit(module.target == architecture, module, name() + " (" + architecture + ")");
    const bool isReal = kind() == Machine::Kind::Gpu;
    if (isReal && variant.binary.empty())
      throw InputError("'" + module.name + "' has no code object; compile it again where lld is installed");
    return std::make_unique<HipKernels>(gpu, variant, isReal ? variant.binary : variant.assembly);
  }

  void encode(TensorMap &, const Argument &, Element, const TensorView &) override {
    throw InputError("the module is malformed: an AMD GPU has no tensor maps");
  }

  void synchronize() override { current()->deviceSynchronize(); }
  double time(const std::function<void()> &launches) override {
    Current driver(gpu);
    return timeByEvents(gpu.driver, launches);
  }

protected:
  const DriverLibrary &driver() const { return gpu.driver; }

private:
  Current current() const { return Current(gpu); }

  Gpu gpu;
};

} // namespace

std::vector<std::string> listAmdGpus() {
  std::optional<hip::Driver> driver;
  int count = 0;
  try {
    driver.emplace(hipLibraries());
    driver->init(0);
    driver->getDeviceCount(&count);
  } catch (const std::runtime_error &) {
    // No HIP, or one with no device behind it.
    return {};
  }
  std::vector<std::string> architectures;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    hip::Properties properties{};
    driver->getDeviceProperties(&properties, ordinal);
    architectures.push_back(architectureOf(properties));
  }
  return architectures;
}

std::unique_ptr<Machine> openAmdGpu(int ordinal) {
  return std::make_unique<HipMachine<Machine>>(hipLibraries(), ordinal);
}

std::unique_ptr<Emulator> openAmdEmulator(const std::string &library) {
  return std::make_unique<Emulated<HipMachine<Emulator>>>(std::vector{library}, 0);
}

} // namespace nautilus

// An NVIDIA GPU. The emulator is this same code over another library.
#include "CudaDriver.h"
#include "GpuMachine.h"

#include <algorithm>
#include <bit>

namespace nautilus {
namespace {

using cuda::Handle;

constexpr const char *kDriverLibrary = "libcuda.so.1";

int capabilityOf(const cuda::Driver &driver, int device) {
  int major = 0, minor = 0;
  driver.deviceGetAttribute(&major, cuda::kCapabilityMajor, device);
  driver.deviceGetAttribute(&minor, cuda::kCapabilityMinor, device);
  return major * 10 + minor;
}

/// A device's primary context.
struct Context {
  Context(const std::string &library, int ordinal) : driver(library) {
    driver.init(0);
    driver.deviceGet(&device, ordinal);
    driver.deviceGetAttribute(&processors, cuda::kProcessorCount, device);
    driver.primaryContextRetain(&handle, device);
  }
  ~Context() { driver.primaryContextRelease.unchecked(device); }

  cuda::Driver driver;
  int device = 0, processors = 0;
  Handle handle = nullptr;
};

/// The driver, with the context current for as long as this lasts. After a kernel's fault every call fails,
/// and destructors must still run, so a failure to switch is left for the call that follows to report.
class Current {
public:
  explicit Current(const Context &context) : context(context) {
    context.driver.contextGetCurrent.unchecked(&before);
    if (before != context.handle)
      context.driver.contextSetCurrent.unchecked(context.handle);
  }
  Current(const Current &) = delete;
  ~Current() {
    if (before && before != context.handle)
      context.driver.contextSetCurrent.unchecked(before);
  }
  const cuda::Driver *operator->() const { return &context.driver; }

private:
  const Context &context;
  Handle before = nullptr;
};

cuda::Address addressOf(const void *pointer) { return reinterpret_cast<cuda::Address>(pointer); }

class CudaKernels : public Kernels {
public:
  CudaKernels(const Context &context, const Variant &variant, bool useBinary)
      : context(context), variant(variant) {
    Current driver(context);
    Handle handle = nullptr;
    // A driver that is older than the assembler may refuse the cubin, and still compile the PTX.
    if (!useBinary || variant.binary.empty() ||
        driver->moduleLoadData.unchecked(&handle, variant.binary.data()))
      if (int status = driver->moduleLoadData.unchecked(&handle, variant.assembly.c_str())) {
        if (status == cuda::kUnsupportedPtxVersion)
          throw InputError("the driver is too old for this Module's PTX; install a newer NVIDIA driver");
        // Again, to report the failure.
        driver->moduleLoadData(&handle, variant.assembly.c_str());
      }
    module = Owned(handle, [&context](Handle loaded) { Current(context)->moduleUnload.unchecked(loaded); });
    for (const Launch &launch : variant.launches) {
      driver->moduleGetFunction(&functions.emplace_back(), handle, launch.kernel.c_str());
      driver->functionSetAttribute(functions.back(), cuda::kMostDynamicSharedBytes,
                                   static_cast<int>(std::min<uint64_t>(launch.scratchBytes, INT32_MAX)));
    }
  }

  void launch(size_t position, int64_t tasks, const int64_t *, void **pointers, Stream stream) override {
    const Launch &launch = variant.launches[position];
    int64_t blocks = launch.persistent ? std::min<int64_t>(tasks, context.processors) : tasks;
    if (blocks > INT32_MAX)
      throw InputError("'" + launch.kernel + "' would need " + std::to_string(blocks) +
                       " blocks, and a grid holds 2^31 - 1; use smaller sizes");
    Current driver(context);
    driver->launchKernel(functions[position], blocks, 1, 1, launch.threads, 1, 1, launch.scratchBytes, stream,
                         pointers, nullptr);
  }

private:
  const Context &context;
  const Variant &variant;
  Owned module;
  std::vector<Handle> functions;
};

template <typename Base>
class CudaMachine : public Base {
public:
  CudaMachine(const std::string &library, int ordinal) : context(library, ordinal) {}

  Machine::Kind kind() const override { return Machine::Kind::Gpu; }

  std::string name() const override {
    char text[256] = {};
    context.driver.deviceGetName(text, sizeof(text) - 1, context.device);
    return text;
  }

  Machine::Memory allocate(size_t bytes) override {
    cuda::Address address = 0;
    current()->memAlloc(&address, std::max<size_t>(bytes, 1));
    return {reinterpret_cast<char *>(address),
            [this](char *memory) { current()->memFree.unchecked(addressOf(memory)); }};
  }

  void upload(void *to, const void *from, size_t bytes) override {
    if (bytes)
      current()->memcpyToDevice(addressOf(to), from, bytes);
  }
  void download(void *to, const void *from, size_t bytes) override {
    if (bytes)
      current()->memcpyToHost(to, addressOf(from), bytes);
  }
  void fill(void *to, unsigned char byte, size_t bytes) override {
    if (bytes)
      current()->memset(addressOf(to), byte, bytes);
  }

  std::unique_ptr<Kernels> load(const Module &module, const Variant &variant) override {
    const int capability = capabilityOf(context.driver, context.device);
    requireFit(runsOn(module.target, capability), module,
               name() + " (sm_" + std::to_string(capability) + ")");
    return std::make_unique<CudaKernels>(context, variant, kind() == Machine::Kind::Gpu);
  }

  /// The driver counts dimensions from the innermost, and takes no stride for that one.
  void encode(TensorMap &map, const Argument &argument, Element element, const TensorView &tensor) override {
    constexpr size_t kMostRank = 5;
    constexpr uint64_t kStrideUnit = 16, kLongStride = uint64_t{1} << 39;
    constexpr uint32_t kSteps[kMostRank] = {1, 1, 1, 1, 1};
    // Copies move bits, so only the width matters.
    constexpr int kTypes[] = {cuda::kMapUint8, cuda::kMapUint16, cuda::kMapUint32, cuda::kMapUint64};
    const size_t rank = argument.box.size();
    const uint64_t width = bytesOf(element);
    uint64_t extents[kMostRank] = {}, strides[kMostRank] = {};
    uint32_t box[kMostRank] = {};
    for (size_t d = 0; d < rank; ++d) {
      size_t outer = rank - 1 - d;
      extents[d] = tensor.shape[outer];
      box[d] = argument.box[outer];
      if (d == 0)
        continue;
      // A free stride gets the value that it would have in a dense tensor, made legal.
      uint64_t dense = extents[d - 1] * (d > 1 ? strides[d - 2] : width);
      strides[d - 1] = extents[d] > 1
                           ? tensor.strides[outer] * width
                           : std::clamp((dense + kStrideUnit - 1) & -kStrideUnit, kStrideUnit, kLongStride);
    }
    int swizzle = argument.swizzleBytes ? std::countr_zero(argument.swizzleBytes / 16) : 0;
    current()->tensorMapEncodeTiled(&map, kTypes[std::countr_zero(width)], rank, tensor.data, extents,
                                    strides, box, kSteps, cuda::kNoInterleave, swizzle,
                                    cuda::kPromoteTo128Bytes, cuda::kFillWithZero);
  }

  void synchronize() override { current()->contextSynchronize(); }

  double time(const std::function<void()> &launches) override {
    Current driver(context);
    return timeByEvents(context.driver, launches);
  }

protected:
  const DriverLibrary &driver() const { return context.driver; }
  Current current() const { return Current(context); }

  Context context;
};

class EmulatedMachine : public Emulated<CudaMachine<Emulator>> {
public:
  EmulatedMachine(const std::string &library, int capability) : Emulated(library, 0) {
    if (call<int>("nautilusEmulatorSetDevice", capability))
      throw InputError("the emulator has no device of compute capability " + std::to_string(capability));
    context.driver.deviceGetAttribute(&context.processors, cuda::kProcessorCount, context.device);
  }
};

} // namespace

std::vector<int> listGpus() {
  std::vector<int> capabilities;
  try {
    cuda::Driver driver(kDriverLibrary);
    int count = 0;
    driver.init(0);
    driver.deviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      int device = 0;
      driver.deviceGet(&device, ordinal);
      capabilities.push_back(capabilityOf(driver, device));
    }
  } catch (const std::runtime_error &) {
    // No driver, or one with no device behind it.
    return {};
  }
  return capabilities;
}

std::unique_ptr<Machine> openGpu(int ordinal) {
  return std::make_unique<CudaMachine<Machine>>(kDriverLibrary, ordinal);
}

std::unique_ptr<Emulator> openEmulator(const std::string &library, int capability) {
  return std::make_unique<EmulatedMachine>(library, capability);
}

} // namespace nautilus

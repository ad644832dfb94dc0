// An NVIDIA GPU. The emulator is this same code over another library.
#include "CudaDriver.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Machine.h"

#include <algorithm>
#include <bit>

namespace nautilus {
namespace {

using cuda::Handle;

constexpr const char *kDriverLibrary = "libcuda.so.1";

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

/// A handle that is destroyed with its owner.
using Owned = std::unique_ptr<void, std::function<void(Handle)>>;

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
      driver->moduleLoadData(&handle, variant.assembly.c_str());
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

  std::unique_ptr<Kernels> load(const Module &, const Variant &variant) override {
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
    auto newEvent = [&] {
      Handle event = nullptr;
      driver->eventCreate(&event, 0);
      return Owned(event, [&](Handle made) { driver->eventDestroy.unchecked(made); });
    };
    Owned start = newEvent(), end = newEvent();
    driver->eventRecord(start.get(), nullptr);
    launches();
    driver->eventRecord(end.get(), nullptr);
    driver->eventSynchronize(end.get());
    float milliseconds = 0;
    driver->eventElapsedTime(&milliseconds, start.get(), end.get());
    return milliseconds * 1e-3;
  }

protected:
  Current current() const { return Current(context); }

  Context context;
};

class EmulatedMachine : public CudaMachine<Emulator> {
public:
  EmulatedMachine(const std::string &library, int capability) : CudaMachine(library, 0) {
    if (call<int>("nautilusEmulatorSetDevice", capability))
      throw InputError("the emulator has no device of compute capability " + std::to_string(capability));
    context.driver.deviceGetAttribute(&context.processors, cuda::kProcessorCount, context.device);
  }

  Kind kind() const override { return Kind::Emulator; }
  double time(const std::function<void()> &) override { throw InputError("the emulator has no clock"); }

  NautilusEmulatorCounters takeCounters() override {
    NautilusEmulatorCounters counters{};
    call("nautilusEmulatorTakeCounters", &counters);
    return counters;
  }
  std::vector<uint64_t> takeLineCounts() override {
    std::vector<uint64_t> counts;
    for (size_t lines; (lines = call<size_t>("nautilusEmulatorTakeLineCounts", counts.data(),
                                             counts.size())) > counts.size();)
      counts.resize(lines);
    return counts;
  }
  std::string takeForms() override { return call<const char *>("nautilusEmulatorTakeForms"); }
  void setSeed(uint64_t seed) override { call("nautilusEmulatorSetSeed", seed); }
  void setHardwareRounding(bool enabled) override {
    call("nautilusEmulatorSetHardwareRounding", int{enabled});
  }

private:
  template <typename Result = void, typename... Parameters>
  Result call(const char *symbol, Parameters... arguments) {
    auto function = reinterpret_cast<Result (*)(Parameters...)>(context.driver.find(symbol));
    if (!function)
      throw InputError(std::string("the emulator's library lacks ") + symbol);
    return function(arguments...);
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
      int device = 0, major = 0, minor = 0;
      driver.deviceGet(&device, ordinal);
      driver.deviceGetAttribute(&major, cuda::kCapabilityMajor, device);
      driver.deviceGetAttribute(&minor, cuda::kCapabilityMinor, device);
      capabilities.push_back(major * 10 + minor);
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

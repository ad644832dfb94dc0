// Where kernels run: this CPU, a GPU, or the emulator in the place of a GPU's driver.
//
// Functions throw InputError for a request that cannot be met, and Fault if a kernel or the driver fails.
#pragma once

#include "nautilus/Emulator/Emulator.h"
#include "nautilus/Module/Shapes.h"

#include <functional>
#include <memory>

namespace nautilus {

/// A CUstream or a hipStream_t; null is the default stream. The CPU has none, and a launch there returns when
/// it is done.
using Stream = void *;

/// A variant's code, loaded.
class Kernels {
public:
  virtual ~Kernels() = default;
  /// Starts the variant's launch of that position. `words` holds one for each argument, and `pointers` the
  /// address of each argument's value, which for a tensor map lies elsewhere.
  virtual void launch(size_t position, int64_t tasks, const int64_t *words, void **pointers,
                      Stream stream) = 0;
};

/// The driver's description of a tensor, for bulk copies.
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};

class Machine {
public:
  enum class Kind : uint8_t { Cpu, Gpu, Emulator };
  /// Aligned to kWorkspaceAlignment. It must not outlive its machine.
  using Memory = std::unique_ptr<char, std::function<void(char *)>>;

  virtual ~Machine() = default;
  virtual Kind kind() const = 0;
  virtual std::string name() const = 0;

  virtual Memory allocate(size_t bytes) = 0;
  virtual void upload(void *to, const void *from, size_t bytes) = 0;
  virtual void download(void *to, const void *from, size_t bytes) = 0;
  virtual void fill(void *to, unsigned char byte, size_t bytes) = 0;

  /// The variant must outlive its kernels.
  virtual std::unique_ptr<Kernels> load(const Module &module, const Variant &variant) = 0;
  /// `tensor` has its strides, with 0 for those that are free.
  virtual void encode(TensorMap &map, const Argument &argument, Element element,
                      const TensorView &tensor) = 0;

  /// Waits for all that was launched.
  virtual void synchronize() = 0;
  /// The seconds taken by what `launches` starts on the default stream, by the device's own clock.
  virtual double time(const std::function<void()> &launches) = 0;
};

class Emulator : public Machine {
public:
  /// Reads the counters and resets them.
  virtual NautilusEmulatorCounters takeCounters() = 0;
  /// How often warps have executed each line of Variant::assembly, from line 1, since the last call.
  virtual std::vector<uint64_t> takeLineCounts() = 0;
  /// The forms of tensor-core, copy and barrier instructions executed since the last call, one a line.
  virtual std::string takeForms() = 0;
  virtual void setSeed(uint64_t seed) = 0;
  virtual void setHardwareRounding(bool enabled) = 0;
};

/// 0 threads stands for as many as the process can keep busy.
std::unique_ptr<Machine> openCpu(int threads = 0);

/// The compute capability (90 for 9.0) of each NVIDIA GPU, by its ordinal; none without a driver.
std::vector<int> listGpus();
/// Works in the device's primary context, as the CUDA runtime and PyTorch do, and leaves the caller's
/// current.
std::unique_ptr<Machine> openGpu(int ordinal);

/// `library` is the path of libNautilusEmulator.so. A process has one emulated device, so the last capability
/// holds.
std::unique_ptr<Emulator> openEmulator(const std::string &library, int capability = 90);

/// The architecture, such as "gfx942", of each AMD GPU, by its ordinal; none without HIP. Throws InputError
/// if there are some, and HIP is too old to describe them.
std::vector<std::string> listAmdGpus();
/// Leaves the calling thread's current device as it was.
std::unique_ptr<Machine> openAmdGpu(int ordinal);
/// `library` is the path of libNautilusAmdEmulator.so.
std::unique_ptr<Emulator> openAmdEmulator(const std::string &library);

bool isGpuTarget(std::string_view target);
bool isAmdTarget(std::string_view target);
/// Whether a target's code runs on an NVIDIA GPU of that compute capability.
bool runsOn(std::string_view target, int capability);

/// These three choose the vendor and the device by a GPU target's name, as Module::target has it.
bool hasGpuFor(std::string_view target);
/// Null if there is no GPU that runs the target's code.
std::unique_ptr<Machine> openGpuFor(std::string_view target);
/// `folder` holds the emulators' libraries.
std::unique_ptr<Emulator> openEmulatorFor(std::string_view target, const std::string &folder);

} // namespace nautilus

#include "nautilus/Module/Error.h"
#include "nautilus/Runtime/Cpu.h"
#include "nautilus/Runtime/Machine.h"

#include <chrono>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

namespace nautilus {
namespace {

class CpuKernels : public Kernels {
public:
  CpuKernels(const Module &module, const Variant &variant, int threads) : variant(variant), threads(threads) {
    std::string error;
    code = CpuCode::load(variant.binary, module.features, error);
    if (!code)
      throw InputError("cannot load '" + module.name + "': " + error);
    for (const Launch &launch : variant.launches)
      if (!kernels.emplace_back(code->find(launch.kernel)))
        throw InputError("the module is malformed: its code lacks the kernel '" + launch.kernel + "'");
  }

  void launch(size_t position, int64_t tasks, const int64_t *words, void **, Stream) override {
    const Launch &launch = variant.launches[position];
    if (!runCpuTasks(kernels[position], words, tasks, launch.scratchBytes, threads))
      throw InputError("there is no memory for " + std::to_string(launch.scratchBytes) +
                       " bytes of scratch for each thread of '" + launch.kernel + "'");
  }

private:
  const Variant &variant;
  int threads;
  std::unique_ptr<CpuCode> code;
  std::vector<CpuKernel> kernels;
};

class CpuMachine : public Machine {
public:
  explicit CpuMachine(int threads) : threads(threads ? threads : availableCpuThreads()) {}

  Kind kind() const override { return Kind::Cpu; }
  std::string name() const override {
    return std::to_string(threads) + (threads == 1 ? " thread" : " threads");
  }

  /// Pages are backed as they are touched. One on either side may never be, so a stray access faults.
  Memory allocate(size_t bytes) override {
    const size_t page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page,
                 whole = usable + 2 * page;
    void *mapping = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    auto refuse = [&] { throw InputError("there is no memory for " + std::to_string(bytes) + " bytes"); };
    if (mapping == MAP_FAILED)
      refuse();
    char *first = static_cast<char *>(mapping) + page;
    Memory memory(first + (usable - bytes) / kWorkspaceAlignment * kWorkspaceAlignment,
                  [=](char *) { munmap(mapping, whole); });
    if (usable && mprotect(first, usable, PROT_READ | PROT_WRITE))
      refuse();
    madvise(first, usable, MADV_HUGEPAGE);
    return memory;
  }

  void upload(void *to, const void *from, size_t bytes) override { download(to, from, bytes); }
  void download(void *to, const void *from, size_t bytes) override {
    if (bytes)
      std::memcpy(to, from, bytes);
  }
  void fill(void *to, unsigned char byte, size_t bytes) override { std::memset(to, byte, bytes); }

  std::unique_ptr<Kernels> load(const Module &module, const Variant &variant) override {
    return std::make_unique<CpuKernels>(module, variant, threads);
  }

  void encode(TensorMap &, const Argument &, Element, const TensorView &) override {
    throw InputError("the module is malformed: a CPU has no tensor maps");
  }

  void synchronize() override {}

  double time(const std::function<void()> &launches) override {
    auto start = std::chrono::steady_clock::now();
    launches();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

private:
  int threads;
};

} // namespace

std::unique_ptr<Machine> openCpu(int threads) { return std::make_unique<CpuMachine>(threads); }

} // namespace nautilus

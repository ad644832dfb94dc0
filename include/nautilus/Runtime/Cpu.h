// Loads and runs a Module's CPU code. Everything here may be called from any thread.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

namespace nautilus {

/// Runs tasks [firstTask, endTask). `arguments` holds a word for each of the Launch's.
using CpuKernel = void (*)(const int64_t *arguments, int64_t firstTask, int64_t endTask, void *scratch);

/// A `Variant::binary` in executable memory.
class CpuCode {
public:
  /// Null, with the reason in `error`, if the object is damaged or this machine cannot run it.
  /// `features` is `Module::features`.
  static std::unique_ptr<CpuCode> load(std::string_view object, std::string_view features,
                                       std::string &error);
  CpuCode(const CpuCode &) = delete;
  CpuCode &operator=(const CpuCode &) = delete;
  ~CpuCode();

  /// Null for an unknown name. A kernel lives as long as its code.
  CpuKernel find(std::string_view name) const;

private:
  CpuCode() = default;

  void *memory = nullptr;
  size_t bytes = 0;
  std::map<std::string, CpuKernel, std::less<>> kernels;
};

/// The processors' worth of time that the control groups grant, rounded up, by the /proc and /sys under
/// `root`.
int cpuQuota(const std::string &root);

/// How many threads the process can keep busy, by its affinity and its control group's quota.
int availableCpuThreads();

/// Runs every task, on the calling thread and up to `threads - 1` of the pool's; 0 stands for
/// `availableCpuThreads()`. False, with nothing run, if there is no memory for the scratch.
[[nodiscard]] bool runCpuTasks(CpuKernel kernel, const int64_t *arguments, int64_t tasks,
                               uint64_t scratchBytes, int threads);

} // namespace nautilus

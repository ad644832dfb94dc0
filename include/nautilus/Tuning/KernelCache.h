// Compiled variants, one a file. An entry appears whole or not at all, and carries a checksum, so any number
// of processes may share a folder and die at any time. Whatever goes wrong is a miss.
#pragma once

#include "nautilus/CostModel/Analytic.h"
#include "nautilus/Module/Module.h"

namespace nautilus {

class KernelCache {
public:
  static constexpr uint64_t kDefaultBytes = 512 << 20;

  struct Entry {
    /// The outline, with the one variant filled in.
    Module module;
    std::string schedule;
    std::vector<KernelTime> times;
  };

  /// The entries lie in `folder`/kernels. With an empty `folder` nothing is kept.
  explicit KernelCache(llvm::StringRef folder, uint64_t mostBytes = kDefaultBytes);

  /// A key is that of `kernelKey`.
  std::optional<Entry> find(llvm::StringRef key) const;
  /// Makes room by dropping the entries that were used longest ago. False if it could not be written.
  bool store(llvm::StringRef key, const Entry &entry) const;

  struct Usage {
    uint64_t entries = 0, bytes = 0;
  };
  /// Drops entries until the limit holds, and tells what is left.
  Usage prune() const;

private:
  Usage pruneShard(char digit) const;
  std::string pathOf(llvm::StringRef key) const;

  std::string root;
  uint64_t mostBytes;
};

} // namespace nautilus

#pragma once

#include "llvm/Support/MemoryBuffer.h"

#include <string>
#include <vector>

namespace nautilus::run {

/// "-" is standard input. `what` is for the message: "the spec".
std::unique_ptr<llvm::MemoryBuffer> readFile(llvm::StringRef path, const llvm::Twine &what);

/// Refuses, before any work is done, a path that could not be written.
void checkWritable(llvm::StringRef path);

/// Files that appear whole and together, or not at all.
class OutputFiles {
public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  ~OutputFiles();

  /// "-" is standard output.
  void add(llvm::StringRef path, std::string content);
  void commit();

private:
  /// A file is written beside its place, and renamed. A pipe or a device keeps its content until the end.
  struct Pending {
    std::string path, temporary, content;
  };
  std::vector<Pending> pending;
};

/// Refuses if the process could not have that much more memory, so that the system does not kill it.
void requireMemory(double bytes, const llvm::Twine &what);

/// "1.5 MiB"
std::string formatBytes(double bytes);

} // namespace nautilus::run

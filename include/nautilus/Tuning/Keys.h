// What makes two compilations, or two searches, the same; and where what is kept of them lives.
#pragma once

#include "nautilus/Transforms/Prepare.h"

namespace nautilus {

/// $NAUTILUS_CACHE_DIR, else `nautilus` in the user's cache folder. Empty if there is neither.
std::string defaultCacheFolder();

/// Covers the spec but for its comments and layout, the options, the device's description, and the very
/// builds of this compiler, LLVM and the assembler.
std::string kernelKey(SpecOp spec, const ProgramOptions &options, size_t variant);

struct ProblemKey {
  /// Covers what a kernel's key does, less the sizes, and with the compiler's version in place of its build.
  /// So records outlive a rebuild, and go from machine to machine.
  std::string family;
  /// "B=4,S=4096"
  std::string sizes;
  /// For people.
  std::string name, target;
};

/// `options.sizes` holds every size of the spec.
ProblemKey problemKey(SpecOp spec, const ProgramOptions &options);

/// Reads "B=4,S=4096". Throws InputError.
SizeMap parseSizes(llvm::StringRef text);

} // namespace nautilus

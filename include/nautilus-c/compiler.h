// Compiles specs. libnautilus has all of this, and of runtime.h, whose rules hold here too.
#pragma once

#include "nautilus-c/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-use-using)

/// An operator that has been checked. Threads may share one, and compile it at the same time.
typedef struct NautilusSpec NautilusSpec;

/// `text` holds specs, or functions over `linalg`. `fileName` appears in messages, and `entry` picks one of
/// several by name; both may be null.
NautilusStatus nautilusSpecParse(const char *text, size_t length, const char *fileName, const char *entry,
                                 NautilusSpec **spec);
void nautilusSpecRelease(NautilusSpec *spec);

/// These give null for null. In the signature, an extent that names any size is -1.
const NautilusSignature *nautilusSpecSignature(const NautilusSpec *spec);
/// In the spec language.
const char *nautilusSpecText(const NautilusSpec *spec);

typedef enum NautilusCompileFlags {
  /// Compiles the kernels for unusual layouts when a bind or a save first needs them, which halves the time.
  NAUTILUS_COMPILE_LAZILY = 1,
  /// Logs how the spec was fused and tiled.
  NAUTILUS_COMPILE_EXPLAIN = 2,
  /// Neither reads nor writes the kernel cache, and ignores tuning records.
  NAUTILUS_COMPILE_NO_CACHE = 4,
} NautilusCompileFlags;

/// Set `structBytes` to this struct's size, so that later versions may add to it. Zero is each default.
typedef struct NautilusCompileOptions {
  size_t structBytes;
  /// "cpu" by default. "native" is the GPU that is present, or else the CPU.
  const char *target;
  /// "strict", "default" or "fast".
  const char *precision;
  uint32_t flags;
  /// Static sizes, and the typical values of dynamic ones.
  const NautilusSize *sizes;
  size_t sizeCount;
  /// Tensors like those of the calls to come, whose shapes give the static sizes that `sizes` does not.
  const DLTensor *inputs;
  size_t inputCount;
} NautilusCompileOptions;

/// `options` may be null.
NautilusStatus nautilusCompile(const NautilusSpec *spec, const NautilusCompileOptions *options,
                               NautilusModule **module);

/// What its compilation warned of, and what it explained, one item a line. Empty for a Module from bytes.
const char *nautilusModuleWarnings(const NautilusModule *module);
const char *nautilusModuleExplanation(const NautilusModule *module);

/// The best target for a device. The name lasts for ever.
NautilusStatus nautilusTargetOf(DLDevice device, const char **target);

/// Adds a folder in which this process looks for `ptxas`, after the usual ones.
NautilusStatus nautilusAddPtxasFolder(const char *folder);

// NOLINTEND(modernize-use-using)
#ifdef __cplusplus
}
#endif

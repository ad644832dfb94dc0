// Loads Modules and launches them. libnautilus_runtime has all of this, and needs neither LLVM nor Python.
//
// A function that can fail returns a status, and leaves a message for `nautilusLastError`. None prints or
// aborts. What a `Create` or a `Load` gives is the caller's, who passes it to its `Release` once; a handle
// keeps alive what it was made from, so any order will do, and null is ignored. Every other pointer that is
// returned belongs to the handle that it came from. Nothing that is passed in is kept past the call, except
// the tensors' memory.
#pragma once

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(modernize-use-using)

typedef enum NautilusStatus {
  NAUTILUS_OK = 0,
  /// The request cannot be met: a wrong argument, shape or device, a damaged file, or a missing driver.
  NAUTILUS_INVALID_INPUT = 1,
  /// The spec has an error. The message gives its place.
  NAUTILUS_INVALID_SPEC = 2,
  NAUTILUS_OUT_OF_MEMORY = 3,
  /// A kernel or the driver failed.
  NAUTILUS_DEVICE_FAULT = 4,
  NAUTILUS_INTERNAL_ERROR = 5,
} NautilusStatus;

/// The message of this thread's last failure. It lasts until the next.
const char *nautilusLastError(void);

/// Such as "0.1.0".
const char *nautilusVersion(void);

/// DLPack's type for one of the language's, such as "bf16". It has 0 bits for any other name.
DLDataType nautilusTypeNamed(const char *name);

// Modules

/// Compiled code. Threads may share one.
typedef struct NautilusModule NautilusModule;

typedef struct NautilusTensorInfo {
  const char *name;
  /// The language's name of `dtype`.
  const char *type;
  DLDataType dtype;
  int32_t ndim;
  /// -1 where the extent depends on a size that is not known yet.
  const int64_t *shape;
  /// For a result that is written in place, the position of that input; otherwise -1.
  int32_t input;
} NautilusTensorInfo;

typedef struct NautilusSize {
  const char *name;
  int64_t value;
} NautilusSize;

typedef struct NautilusSignature {
  const char *name;
  size_t inputCount, resultCount, sizeCount;
  const NautilusTensorInfo *inputs, *results;
  /// The dynamic sizes, with their typical values.
  const NautilusSize *sizes;
} NautilusSignature;

/// Refuses bytes that are damaged, or of a later version. A Module holds machine code: load only one that you
/// would run as a program.
NautilusStatus nautilusModuleLoad(const void *bytes, size_t length, NautilusModule **module);
NautilusStatus nautilusModuleLoadFile(const char *path, NautilusModule **module);
void nautilusModuleRelease(NautilusModule *module);

NautilusStatus nautilusModuleSave(const NautilusModule *module, const void **bytes, size_t *length);
/// Replaces the file whole, or leaves it as it was.
NautilusStatus nautilusModuleSaveFile(const NautilusModule *module, const char *path);

/// These give null for null.
const NautilusSignature *nautilusModuleSignature(const NautilusModule *module);
const char *nautilusModuleTarget(const NautilusModule *module);

// Executables

/// A Module on a device. Threads may share one.
typedef struct NautilusExecutable NautilusExecutable;

/// `device` is kDLCPU, kDLCUDA or kDLROCM. `threads` bounds a CPU's; 0 is as many as the process may use.
NautilusStatus nautilusExecutableCreate(const NautilusModule *module, DLDevice device, int32_t threads,
                                        NautilusExecutable **executable);
/// Runs a GPU's Module in the emulator, on tensors in host memory. Its launches copy, allocate and wait.
NautilusStatus nautilusExecutableCreateEmulated(const NautilusModule *module,
                                                NautilusExecutable **executable);
void nautilusExecutableRelease(NautilusExecutable *executable);

// Calls

/// One set of arguments, which may be bound and launched again and again. One thread may use it at a time.
typedef struct NautilusCall NautilusCall;

NautilusStatus nautilusCallCreate(const NautilusExecutable *executable, NautilusCall **call);
void nautilusCallRelease(NautilusCall *call);

/// Sets a dynamic size that no input has as a dimension, for the calls that follow. It starts as typical.
NautilusStatus nautilusCallSetSize(NautilusCall *call, const char *name, int64_t value);

/// Checks the inputs' types and shapes, and describes the results that they give. It reads no `data`. The
/// descriptions last until the next function on this call.
NautilusStatus nautilusCallInfer(NautilusCall *call, const DLTensor *inputs, size_t inputCount,
                                 const NautilusTensorInfo **results);

/// Takes the tensors' addresses, picks the kernels that suit their layouts, and gives the workspace that they
/// need. Inputs may have any strides. Results are dense and row-major, and overlap no other tensor; the entry
/// of one that is written in place is ignored. The first use of some kernels loads them; later binds allocate
/// nothing.
NautilusStatus nautilusCallBind(NautilusCall *call, const DLTensor *inputs, size_t inputCount,
                                const DLTensor *results, size_t resultCount, size_t *workspaceBytes);

/// The name of each kernel that the bound call launches, in order; null past the last.
const char *nautilusCallKernel(const NautilusCall *call, size_t position);

#define NAUTILUS_WORKSPACE_ALIGNMENT 256

/// Queues the kernels on `stream`, a CUstream or a hipStream_t of the executable's device. It allocates
/// nothing and does not wait, so a graph may capture it. The workspace is on that device, and like the
/// tensors must last until the kernels end. A CPU ignores the stream, and returns when it is done.
NautilusStatus nautilusCallLaunch(NautilusCall *call, void *workspace, size_t workspaceBytes, void *stream);

// NOLINTEND(modernize-use-using)
#ifdef __cplusplus
}
#endif

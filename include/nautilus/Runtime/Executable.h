// Runs a Module on a Machine.
//
//   Executable executable(readModule(bytes), *machine);
//   Call call(executable);
//   call.bind(inputs, results);
//   Machine::Memory workspace = machine->allocate(call.workspaceBytes());
//   call.launch(workspace.get());
#pragma once

#include "nautilus/Runtime/Machine.h"

#include <mutex>

namespace nautilus {

/// A Module, and those of its variants that calls have needed so far. Threads may share one.
class Executable {
public:
  /// Returns the whole of the variant at that position.
  using Compile = std::function<Variant(size_t)>;

  /// With `compile`, the Module's variants need hold no more than their guards on inputs and results: each is
  /// compiled when a call first passes that.
  Executable(Module module, Machine &machine, Compile compile = {});

  const Module &module() const { return outline; }

private:
  friend class Call;
  struct Entry {
    std::once_flag compiled, loaded;
    Variant variant;
    std::unique_ptr<Kernels> kernels;
  };

  size_t select(Sizes sizes, std::span<const TensorView> inputs, std::span<void *const> results);

  Module outline;
  Machine &machine;
  Compile compile;
  std::vector<Entry> entries;
  std::vector<std::optional<size_t>> updatedInputs;
};

/// One thread's arguments for an Executable. It keeps its storage, so `launch` allocates nothing, and neither
/// does `bind` on a variant that it has bound before.
class Call {
public:
  explicit Call(Executable &executable);

  /// Checks the shapes, and picks the first variant whose guard holds. Each result is dense, in the shape
  /// that `bindSizes` and `shapeOf` give. `sizes` matters for those that no input has as a dimension; without
  /// it, they are typical. The address of a result that is written in place is ignored. The views need not
  /// outlive this function.
  void bind(std::span<const TensorView> inputs, std::span<void *const> results, Sizes sizes = {});

  const Variant &variant() const { return entry->variant; }
  int64_t workspaceBytes() const { return workspaceSize; }

  /// Starts every kernel, in order. The workspace is aligned to kWorkspaceAlignment.
  void launch(void *workspace, Stream stream = nullptr);

private:
  /// A buffer's address, and where its dimensions start in `extents` and `strides`.
  struct Placed {
    void *data;
    size_t first;
  };

  void place(const Buffer &buffer, const TensorView &view);
  void requireOwnElements(size_t input) const;
  void encodeArguments(void *workspace);

  Executable &executable;
  Executable::Entry *entry = nullptr;
  /// The Module's, and once it is bound a launch's step after them.
  std::vector<int64_t> sizes;
  std::vector<int64_t> extents, strides, slotOffsets;
  std::vector<Placed> buffers;
  int64_t workspaceSize = 0;

  /// What the launches take, one after the other; valid for the workspace `encodedFor`.
  std::optional<void *> encodedFor;
  std::vector<int64_t> tasks, words;
  std::vector<TensorMap> maps;
  std::vector<void *> pointers;
};

} // namespace nautilus

// The runtime as C functions, for runtime.py. Each returns an error's text, or null.
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Runtime/Executable.h"

using namespace nautilus;

namespace {

/// Never destroyed, since at exit the driver may have gone first.
Machine *machine = nullptr;
std::string text;

struct Loaded {
  explicit Loaded(std::string_view file) : executable(readModule(file), *machine), call(executable) {}

  Executable executable;
  Call call;
  Machine::Memory workspace;
};

template <typename Work>
const char *attempt(Work work) {
  try {
    work();
    return nullptr;
  } catch (const std::exception &error) {
    return (text = error.what()).c_str();
  }
}

std::string describe(const std::vector<Buffer> &buffers, Sizes sizes) {
  std::string list;
  for (const Buffer &buffer : buffers)
    list += (list.empty() ? "[\"" : ", [\"") + buffer.name + "\", \"" + std::string(nameOf(buffer.element)) +
            "\", " + toString(shapeOf(buffer, sizes)) + "]";
  return "[" + list + "]";
}

} // namespace

extern "C" {

/// `where` is "cpu", "gpu", or the path of the emulator.
const char *bridgeOpen(const char *where, const char **name) {
  return attempt([&] {
    std::string_view place = where;
    machine = (place == "cpu" ? openCpu() : place == "gpu" ? openGpu(0) : openEmulator(where)).release();
    *name = (text = machine->name()).c_str();
  });
}

/// `signature` is JSON: the inputs and the results, each as its name, type and typical shape.
const char *bridgeLoad(const char *file, size_t bytes, Loaded **loaded, const char **signature) {
  return attempt([&] {
    const Module &module = (*loaded = new Loaded({file, bytes}))->executable.module();
    std::vector<int64_t> sizes = typicalSizes(module);
    *signature =
        (text = "[" + describe(module.inputs, sizes) + ", " + describe(module.results, sizes) + "]").c_str();
  });
}

const char *bridgeUnload(Loaded *loaded) {
  return attempt([&] { delete loaded; });
}

/// The inputs are dense, and `extents` holds their shapes one after another.
const char *bridgeBind(Loaded *loaded, void **inputs, const int64_t *extents, void **results, int *guarded) {
  return attempt([&] {
    const Module &module = loaded->executable.module();
    std::vector<TensorView> views;
    for (const Buffer &input : module.inputs) {
      views.push_back({*inputs++, {extents, input.shape.size()}, {}});
      extents += input.shape.size();
    }
    loaded->call.bind(views, {results, module.results.size()});
    loaded->workspace = machine->allocate(loaded->call.workspaceBytes());
    *guarded = loaded->call.variant().guarded;
  });
}

const char *bridgeLaunch(Loaded *loaded, void *stream) {
  return attempt([&] { loaded->call.launch(loaded->workspace.get(), stream); });
}

/// Copies `bytes` to `offset` bytes into new memory, which lasts as long as the process.
const char *bridgeUpload(const void *from, size_t bytes, size_t offset, void **address) {
  return attempt([&] {
    *address = machine->allocate(offset + bytes).release() + offset;
    machine->upload(*address, from, bytes);
  });
}

const char *bridgeDownload(void *to, const void *from, size_t bytes) {
  return attempt([&] {
    machine->synchronize();
    machine->download(to, from, bytes);
  });
}
}

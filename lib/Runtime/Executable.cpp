#include "nautilus/Runtime/Executable.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"

#include <utility>

namespace nautilus {

Executable::Executable(Module module, Machine &machine, Compile compile)
    : outline(std::move(module)), machine(machine), compile(std::move(compile)),
      entries(outline.variants.size()) {
  validate(outline);
  for (size_t i = 0; i < outline.results.size(); ++i)
    updatedInputs.push_back(outline.inputUpdatedBy(i));
}

size_t Executable::select(Sizes sizes, std::span<const TensorView> inputs, std::span<void *const> results) {
  // The last variant has no guard.
  for (size_t position = 0;; ++position) {
    if (!admits(outline, outline.variants[position], sizes, inputs, results))
      continue;
    Entry &entry = entries[position];
    std::call_once(entry.compiled,
                   [&] { entry.variant = compile ? compile(position) : outline.variants[position]; });
    // Compiling adds the guard on temporaries.
    if (compile && !admits(outline, entry.variant, sizes, inputs, results))
      continue;
    std::call_once(entry.loaded, [&] { entry.kernels = machine.load(outline, entry.variant); });
    return position;
  }
}

Call::Call(Executable &executable) : executable(executable) {}

void Call::place(const Buffer &buffer, const TensorView &view) {
  if (!view.strides.empty() && view.strides.size() != buffer.shape.size())
    throw InputError("'" + buffer.name + "' needs a stride for each dimension, or none");
  const bool takesAnyAddress =
      buffers.size() < executable.outline.inputs.size() && executable.machine.kind() == Machine::Kind::Cpu;
  if (!takesAnyAddress && reinterpret_cast<uintptr_t>(view.data) % bytesOf(buffer.element))
    throw InputError("the address of '" + buffer.name + "' is no multiple of its element's size");
  buffers.push_back({view.data, extents.size()});
  for (size_t d = 0; d < buffer.shape.size(); ++d) {
    extents.push_back(extentOf(buffer, d, sizes));
    strides.push_back(strideOf(buffer, view.strides, d, sizes));
  }
}

void Call::requireOwnElements(size_t input) const {
  const Buffer &buffer = executable.outline.inputs[input];
  for (size_t d = buffers[input].first, end = d + buffer.shape.size(); d < end; ++d)
    if (extents[d] > 1 && strides[d] == 0 && denseBytes(buffer, sizes))
      throw InputError("'" + buffer.name + "' is written in place, so it cannot have a stride of 0; copy it");
}

void Call::bind(std::span<const TensorView> inputs, std::span<void *const> results, Sizes given) {
  const Module &module = executable.outline;
  entry = nullptr;
  encodedFor.reset();
  sizes.assign(given.begin(), given.end());
  if (given.empty())
    for (const DynamicSize &size : module.sizes)
      sizes.push_back(size.typical);
  bindSizes(module, inputs, sizes);
  if (results.size() != module.results.size())
    throw InputError("'" + module.name + "' has " + std::to_string(module.results.size()) + " results");

  buffers.clear();
  extents.clear();
  strides.clear();
  for (size_t i = 0; i < inputs.size(); ++i)
    place(module.inputs[i], inputs[i]);
  for (size_t i = 0; i < results.size(); ++i) {
    if (std::optional<size_t> input = executable.updatedInputs[i]) {
      requireOwnElements(*input);
      place(module.results[i], {});
      continue;
    }
    if (!results[i] && denseBytes(module.results[i], sizes))
      throw InputError("result '" + module.results[i].name + "' has no memory");
    place(module.results[i], {results[i]});
  }
  Executable::Entry &chosen = executable.entries[executable.select(sizes, inputs, results)];
  workspaceSize = layOutWorkspace(chosen.variant, sizes, slotOffsets);
  for (const Temporary &temporary : chosen.variant.temporaries)
    place(temporary.buffer, {});

  size_t arguments = 0, tensorMaps = 0;
  tasks.clear();
  for (const Launch &launch : chosen.variant.launches) {
    tasks.push_back(launch.tasks.evaluate(sizes));
    arguments += launch.arguments.size();
    for (const Argument &argument : launch.arguments)
      tensorMaps += argument.kind == Argument::Kind::TensorMap;
  }
  words.resize(arguments);
  pointers.resize(arguments);
  maps.resize(tensorMaps);
  sizes.push_back(1);
  entry = &chosen;
}

void Call::encodeArguments(void *workspace) {
  const Variant &chosen = entry->variant;
  if (workspaceSize && (!workspace || reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment))
    throw InputError("the call needs " + std::to_string(workspaceSize) + " bytes of workspace, aligned to " +
                     std::to_string(kWorkspaceAlignment));
  Placed *placed = buffers.data() + buffers.size() - chosen.temporaries.size();
  for (const Temporary &temporary : chosen.temporaries)
    placed++->data = static_cast<char *>(workspace) + slotOffsets[temporary.slot];

  size_t next = 0;
  TensorMap *map = maps.data();
  for (size_t position = 0; position < tasks.size(); ++position)
    for (const Argument &argument : chosen.launches[position].arguments) {
      int64_t &word = words[next];
      void *&pointer = pointers[next++] = &word;
      switch (argument.kind) {
      case Argument::Kind::Pointer:
        word = reinterpret_cast<int64_t>(buffers[argument.buffer].data);
        break;
      case Argument::Kind::Stride:
        word = strides[buffers[argument.buffer].first + argument.dimension];
        break;
      case Argument::Kind::Size:
        word = argument.value.evaluate(sizes);
        break;
      case Argument::Kind::TensorMap:
        auto [data, first] = buffers[argument.buffer];
        size_t rank = argument.box.size();
        executable.machine.encode(*map, argument,
                                  bufferOf(executable.outline, chosen, argument.buffer).element,
                                  {data, {&extents[first], rank}, {&strides[first], rank}});
        pointer = map++;
        break;
      }
    }
}

void Call::launch(void *workspace, Stream stream) {
  if (!entry)
    throw InputError("a call must be bound before it is launched");
  if (encodedFor != workspace) {
    encodedFor.reset();
    encodeArguments(workspace);
    encodedFor = workspace;
  }
  size_t first = 0;
  for (size_t position = 0; position < tasks.size(); ++position) {
    const Launch &launch = entry->variant.launches[position];
    const int64_t steps = tasks[position] > 0 ? launch.steps.evaluate(sizes) : 0;
    for (int64_t step = 1; step <= steps; ++step) {
      sizes.back() = step;
      for (size_t i = 0; steps > 1 && i < launch.arguments.size(); ++i)
        if (launch.arguments[i].kind == Argument::Kind::Size)
          words[first + i] = launch.arguments[i].value.evaluate(sizes);
      entry->kernels->launch(position, tasks[position], words.data() + first, pointers.data() + first,
                             stream);
    }
    sizes.back() = 1;
    first += launch.arguments.size();
  }
}

} // namespace nautilus

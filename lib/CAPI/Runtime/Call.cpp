// Executables and their calls.
#include "Module.h"
#include "Staging.h"
#include "Status.h"

#include <algorithm>

using namespace nautilus;
using namespace nautilus::capi;

static_assert(NAUTILUS_WORKSPACE_ALIGNMENT == kWorkspaceAlignment);

namespace {

struct Loaded {
  Loaded(std::shared_ptr<SharedModule> shared, std::unique_ptr<Machine> opened, DLDevice device)
      : module(std::move(shared)), machine(std::move(opened)), device(device),
        executable(module->outline, *machine, [this](size_t position) { return module->variant(position); }) {
  }

  bool isEmulated() const { return machine->kind() == Machine::Kind::Emulator; }

  std::shared_ptr<SharedModule> module;
  std::unique_ptr<Machine> machine;
  DLDevice device;
  Executable executable;
};

std::unique_ptr<Machine> openMachine(const Module &module, DLDevice device, int32_t threads) {
  if (threads < 0)
    throw InputError("the number of threads is negative; 0 stands for all");
  const int type = device.device_type;
  const bool fits =
      isGpuTarget(module.target) ? type == (isAmdTarget(module.target) ? kDLROCM : kDLCUDA) : type == kDLCPU;
  if (!fits)
    throw InputError("'" + module.name + "' is compiled for " + module.target + ", which " + nameOf(device) +
                     " cannot run; compile it for that device" + (type == kDLCPU ? ", or emulate it" : ""));
  return type == kDLCPU    ? openCpu(threads)
         : type == kDLCUDA ? openGpu(device.device_id)
                           : openAmdGpu(device.device_id);
}

} // namespace

struct NautilusExecutable {
  std::shared_ptr<Loaded> loaded;
};

struct NautilusCall {
  explicit NautilusCall(std::shared_ptr<Loaded> from)
      : loaded(std::move(from)), module(loaded->module->outline), call(loaded->executable),
        stated(typicalSizes(module)), inferred(module), staging(*loaded->machine) {}

  void readInputs(const DLTensor *tensors, size_t count) {
    if (count != module.inputs.size() || (count && !tensors))
      throw InputError("'" + module.name + "' takes " + std::to_string(module.inputs.size()) +
                       " inputs, and was given " + std::to_string(tensors ? count : 0));
    inputs.clear();
    for (size_t i = 0; i < count; ++i)
      inputs.push_back(viewOf(tensors[i], module.inputs[i]));
    sizes = stated;
    bindSizes(module, inputs, sizes);
  }

  void bind(const DLTensor *inputTensors, size_t inputCount, const DLTensor *tensors, size_t count) {
    isBound = false;
    readInputs(inputTensors, inputCount);
    if (count != module.results.size() || !tensors)
      throw InputError("'" + module.name + "' has " + std::to_string(module.results.size()) +
                       " results, and was given " + std::to_string(tensors ? count : 0));
    std::unique_lock lock = takeMachine();
    staging.clear();
    for (size_t i = 0; i < inputCount; ++i) {
      requireOn(loaded->device, inputTensors[i], module.inputs[i]);
      if (lock)
        inputs[i].data = staging.add(inputs[i], module.inputs[i].element, true, isUpdated(i));
    }
    results.clear();
    for (size_t i = 0; i < count; ++i) {
      if (inferred.get()->results[i].input >= 0) {
        results.push_back(nullptr);
        continue;
      }
      const Buffer &buffer = module.results[i];
      TensorView view = viewOf(tensors[i], buffer);
      requireResult(view, buffer, sizes);
      requireOn(loaded->device, tensors[i], buffer);
      results.push_back(lock ? staging.add(view, buffer.element, false, true) : view.data);
    }
    call.bind(inputs, results, sizes);
    isBound = true;
  }

  bool isUpdated(size_t input) const {
    const NautilusSignature &signature = *inferred.get();
    return std::ranges::count(std::span(signature.results, signature.resultCount), int32_t(input),
                              &NautilusTensorInfo::input);
  }

  size_t workspaceBytes() const { return loaded->isEmulated() ? 0 : call.workspaceBytes(); }

  void launch(void *workspace, size_t bytes, Stream stream) {
    if (!isBound)
      throw InputError("a call must be bound before it is launched");
    if (bytes < workspaceBytes())
      throw InputError("the call needs " + std::to_string(workspaceBytes()) +
                       " bytes of workspace, and was given " + std::to_string(bytes));
    std::unique_lock lock = takeMachine();
    if (!lock)
      return call.launch(workspace, stream);
    Machine::Memory own = loaded->machine->allocate(call.workspaceBytes());
    staging.upload();
    call.launch(own.get());
    staging.download();
  }

  /// Only the emulator has to be locked.
  std::unique_lock<std::mutex> takeMachine() const {
    return loaded->isEmulated() ? takeEmulator(module.target) : std::unique_lock<std::mutex>();
  }

  std::shared_ptr<Loaded> loaded;
  const Module &module;
  Call call;
  bool isBound = false;
  std::vector<int64_t> stated, sizes;
  std::vector<TensorView> inputs;
  std::vector<void *> results;
  Signature inferred;
  Staging staging;
};

NautilusStatus nautilusExecutableCreate(const NautilusModule *module, DLDevice device, int32_t threads,
                                        NautilusExecutable **executable) {
  return create(executable, [&] {
    const auto &shared = given(module, "module").shared;
    return new NautilusExecutable{
        std::make_shared<Loaded>(shared, openMachine(shared->outline, device, threads), device)};
  });
}

NautilusStatus nautilusExecutableCreateEmulated(const NautilusModule *module,
                                                NautilusExecutable **executable) {
  return create(executable, [&] {
    const auto &shared = given(module, "module").shared;
    const std::string &target = shared->outline.target;
    if (!isGpuTarget(target))
      throw InputError("the emulator stands in for a GPU, and '" + shared->outline.name +
                       "' is compiled for " + target);
    std::unique_lock lock = takeEmulator(target);
    return new NautilusExecutable{
        std::make_shared<Loaded>(shared, openEmulatorBeside(target), DLDevice{kDLCPU, 0})};
  });
}

void nautilusExecutableRelease(NautilusExecutable *executable) { delete executable; }

NautilusStatus nautilusCallCreate(const NautilusExecutable *executable, NautilusCall **call) {
  return create(call, [&] { return new NautilusCall(given(executable, "executable").loaded); });
}

void nautilusCallRelease(NautilusCall *call) { delete call; }

NautilusStatus nautilusCallSetSize(NautilusCall *call, const char *name, int64_t value) {
  return guarded([&] {
    const Module &module = given(call, "call").module;
    auto size = std::ranges::find(module.sizes, std::string_view(&given(name, "name")), &DynamicSize::name);
    if (size == module.sizes.end())
      throw InputError("'" + module.name + "' has no dynamic size '" + name + "'");
    if (value < 0)
      throw InputError("size '" + size->name + "' is negative");
    call->stated[size - module.sizes.begin()] = value;
  });
}

NautilusStatus nautilusCallInfer(NautilusCall *call, const DLTensor *inputs, size_t inputCount,
                                 const NautilusTensorInfo **results) {
  return guarded([&] {
    given(call, "call").readInputs(inputs, inputCount);
    for (size_t i = 0; i < call->module.results.size(); ++i) {
      const Buffer &buffer = call->module.results[i];
      denseBytes(buffer, call->sizes);
      for (size_t d = 0; d < buffer.shape.size(); ++d)
        call->inferred.resultShape(i)[d] = extentOf(buffer, d, call->sizes);
    }
    given(results, "results") = call->inferred.get()->results;
  });
}

NautilusStatus nautilusCallBind(NautilusCall *call, const DLTensor *inputs, size_t inputCount,
                                const DLTensor *results, size_t resultCount, size_t *workspaceBytes) {
  return guarded([&] {
    given(call, "call").bind(inputs, inputCount, results, resultCount);
    given(workspaceBytes, "workspaceBytes") = call->workspaceBytes();
  });
}

const char *nautilusCallKernel(const NautilusCall *call, size_t position) {
  if (!call || !call->isBound || position >= call->call.variant().launches.size())
    return nullptr;
  return call->call.variant().launches[position].kernel.c_str();
}

NautilusStatus nautilusCallLaunch(NautilusCall *call, void *workspace, size_t workspaceBytes, void *stream) {
  return guarded([&] { given(call, "call").launch(workspace, workspaceBytes, stream); });
}

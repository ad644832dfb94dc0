#include "Execute.h"

#include "Files.h"
#include "Signals.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using llvm::StringRef;

namespace nautilus::run {

static std::string libraryFolder() {
  std::string program = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
  return (llvm::sys::path::parent_path(program) + "/../lib").str();
}

std::unique_ptr<Machine> openMachine(const Device &device, const Options &options, Report &report) {
  if (device.cpu && (options.emulate || options.hardwareRounding))
    throw InputError("the emulator stands in for a GPU; name one with --target");
  if (device.cpu)
    return openCpu(options.threads);
  if (std::unique_ptr<Machine> gpu = options.emulate ? nullptr : openGpuFor(device.name))
    return gpu;
  report.emulatorForced = options.emulate;
  std::unique_ptr<Emulator> emulator = openEmulatorFor(device.name, libraryFolder());
  emulator->setHardwareRounding(options.hardwareRounding);
  return emulator;
}

static Layout layoutOf(StringRef input, const Options &options) {
  StringRef name = "dense";
  for (StringRef wanted : {StringRef(), input})
    for (const Named &layout : options.layouts)
      if (layout.name == wanted)
        name = layout.value;
  return static_cast<Layout>(llvm::find(kLayoutNames, name) - kLayoutNames);
}

Execution::Execution(Executable &executable, Machine &machine, const Tensors &given, const SizeMap &named,
                     const Options &options)
    : module(executable.module()), machine(machine), given(given), options(options),
      sizes(typicalSizes(module)), call(executable) {
  for (auto [size, value] : llvm::zip(module.sizes, sizes))
    if (auto found = named.find(size.name); found != named.end())
      value = found->second;
  std::vector<TensorView> views;
  for (const Buffer &input : module.inputs)
    views.push_back({.shape = given.at(input.name).shape});
  bindSizes(module, views, sizes);

  // A GPU's driver refuses what its memory cannot hold, but the host's memory is only promised.
  const bool onHost = machine.kind() != Machine::Kind::Gpu;
  double inputBytes = 0, resultBytes = 0;
  for (const Buffer &input : module.inputs)
    inputBytes += denseBytes(input, sizes);
  for (const Buffer &result : module.results)
    resultBytes += denseBytes(result, sizes);
  const double copies = 2 * resultBytes;
  requireMemory(copies + (onHost ? inputBytes + resultBytes : 0), "the inputs and results");

  for (auto [input, view] : llvm::zip(module.inputs, views))
    view = inputs.emplace_back(place(given.at(input.name), layoutOf(input.name, options), machine)).view();
  std::vector<void *> addresses;
  for (auto [position, result] : llvm::enumerate(module.results))
    addresses.push_back(results
                            .emplace_back(module.inputUpdatedBy(position)
                                              ? nullptr
                                              : machine.allocate(denseBytes(result, sizes)))
                            .get());
  call.bind(views, addresses, sizes);
  if (onHost)
    requireMemory(copies + resultBytes + call.workspaceBytes(), "the results and the workspace");
  workspace = machine.allocate(call.workspaceBytes());
}

SizeMap Execution::namedSizes() const {
  SizeMap named;
  for (auto [size, value] : llvm::zip(module.sizes, sizes))
    named[size.name] = value;
  return named;
}

Tensors Execution::runOnce() {
  // What a kernel fails to write then shows as NaN. The emulator itself reports reading unwritten workspace.
  for (auto [position, result, memory] : llvm::enumerate(module.results, results))
    if (std::optional<size_t> input = module.inputUpdatedBy(position))
      refill(inputs[*input], given.at(result.name), machine);
    else
      machine.fill(memory.get(), 0xff, denseBytes(result, sizes));
  if (machine.kind() != Machine::Kind::Emulator)
    machine.fill(workspace.get(), 0xff, call.workspaceBytes());
  {
    Activity activity("running a kernel");
    call.launch(workspace.get());
    machine.synchronize();
  }
  Tensors values;
  for (auto [position, result, memory] : llvm::enumerate(module.results, results)) {
    HostTensor &value = values[result.name] = HostTensor::make(result.element, shapeOf(result, sizes));
    if (std::optional<size_t> input = module.inputUpdatedBy(position))
      readBack(inputs[*input], value, machine);
    else
      machine.download(value.bytes.data(), memory.get(), value.bytes.size());
  }
  return values;
}

Tensors Execution::run(Report &report) {
  static constexpr const char *kKinds[] = {"cpu", "gpu", "emulator"};
  report.describe(module, call.variant());
  report.executedOn = kKinds[static_cast<int>(machine.kind())];
  report.machine = machine.name();
  report.runSizes = namedSizes();

  auto *emulator = dynamic_cast<Emulator *>(&machine);
  Tensors first;
  for (uint64_t round = 0; round < options.interleavings; ++round) {
    if (emulator) {
      emulator->setSeed(options.seed + round);
      emulator->takeCounters();
    }
    Tensors values = runOnce();
    for (const auto &[name, value] : first)
      if (values.at(name).bytes != value.bytes)
        throw Fault(llvm::formatv("'{0}' has other bits in run {1} than in the first", name, round + 1));
    if (round > 0)
      continue;
    first = std::move(values);
    if (emulator)
      report.counters = emulator->takeCounters();
    if (emulator && options.profileLines) {
      report.lineCounts = emulator->takeLineCounts();
      report.forms = emulator->takeForms();
    }
  }
  return first;
}

void Execution::measure(Report &report) {
  // Clocks settle during the warm-up. A sample spans enough calls to dwarf the timer's own cost.
  constexpr double kWarmUpSeconds = 0.2, kSampleSeconds = 2e-3, kTotalSeconds = 1;
  constexpr size_t kFewestSamples = 3, kMostSamples = 101, kMostCalls = 1000;
  Activity activity("running a kernel");
  auto timeEach = [&](size_t calls) {
    return machine.time([&] {
      for (size_t i = 0; i < calls; ++i)
        call.launch(workspace.get());
    }) / calls;
  };
  double seconds = 0, spent = 0;
  for (size_t i = 0; i < kMostCalls && spent < kWarmUpSeconds; ++i)
    spent += seconds = timeEach(1);
  const size_t calls = std::clamp<double>(kSampleSeconds / std::max(seconds, 1e-9), 1, kMostCalls);

  std::vector<double> samples;
  for (spent = 0;
       samples.size() < kFewestSamples || (spent < kTotalSeconds && samples.size() < kMostSamples);)
    spent += samples.emplace_back(timeEach(calls)) * calls;
  llvm::sort(samples);
  report.describe(module, call.variant());
  report.measuredSeconds = (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
  report.timedCalls = samples.size() * calls;
  report.timedSizes = namedSizes();
}

} // namespace nautilus::run

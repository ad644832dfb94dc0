#include "../Runtime/Module.h"
#include "Session.h"

#include "nautilus/Compiler/Compiler.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Target/Nvidia.h"
#include "nautilus/Tuning/KernelCache.h"
#include "nautilus/Tuning/Keys.h"
#include "nautilus/Tuning/Records.h"
#include "nautilus/Tuning/Targets.h"

using namespace mlir;
using namespace nautilus;
using namespace nautilus::capi;

namespace {

struct Request {
  Source source;
  ProgramOptions program;
  uint32_t flags;

  std::string cacheFolder() const { return flags & NAUTILUS_COMPILE_NO_CACHE ? "" : defaultCacheFolder(); }
};

/// Adds the static sizes that the inputs' dimensions name, and then all that are left, as a record's key has
/// every size.
void completeSizes(Session &session, ArrayRef<DLTensor> inputs, SizeMap &sizes) {
  SmallVector<Expr> parameters = exprsOf(session.spec.getParameters());
  if (!inputs.empty() && inputs.size() != parameters.size())
    throw InputError(llvm::formatv("'{0}' takes {1} inputs, and was given {2}", session.spec.getSymName(),
                                   parameters.size(), inputs.size()));
  for (auto [parameter, input] : llvm::zip(parameters, inputs)) {
    TensorView view = viewOf(input, {parameter.label().str(), parameter.element()});
    if (view.shape.size() != parameter.shape().size())
      throw InputError(llvm::formatv("input '{0}' has the shape {1}, but its parameter has {2} dimensions",
                                     parameter.label(), toString(view.shape), parameter.shape().size()));
    for (auto [extent, actual] : llvm::zip(parameter.shape(), view.shape))
      if (extent.is(Kind::Size) && session.spec.getStaticSizes().contains(extent.label()))
        sizes.try_emplace(extent.label().str(), actual);
  }
  for (NamedAttribute size : session.valueOf(resolveSizes(session.spec, sizes)))
    sizes[size.getName().str()] = cast<IntegerAttr>(size.getValue()).getInt();
}

void requireShapes(const Module &module, ArrayRef<DLTensor> inputs) {
  std::vector<TensorView> views;
  for (auto [input, buffer] : llvm::zip(inputs, module.inputs))
    views.push_back(viewOf(input, buffer));
  std::vector<int64_t> sizes = typicalSizes(module);
  bindSizes(module, views, sizes);
}

ScheduleAttr tunedSchedule(Session &session, const Request &request) {
  try {
    if (std::string folder = request.cacheFolder(); !folder.empty())
      if (std::optional<Records> records = Records::openExisting(Records::pathIn(folder)))
        if (std::optional<Records::Winner> winner =
                records->winner(problemKey(session.spec, request.program)))
          return parseSchedule(winner->schedule, "the tuning records", session.spec.getContext());
  } catch (const InputError &error) {
    session.warnings += std::string(error.what()) + "\n";
  }
  return {};
}

FailureOr<Variant> compileOrRecall(Session &session, const Request &request, ScheduleAttr schedule,
                                   size_t position) {
  ProgramOptions program = request.program;
  program.schedule = schedule;
  const KernelCache cache(request.cacheFolder());
  const std::string key = kernelKey(session.spec, program, position);
  if (!(request.flags & NAUTILUS_COMPILE_EXPLAIN))
    if (std::optional<KernelCache::Entry> entry = cache.find(key))
      return entry->module.variants.at(position);

  Compiler compiler = session.valueOf(Compiler::create(session.spec, program));
  KernelCache::Entry entry{compiler.outline()};
  const size_t warned = session.warnings.size();
  FailureOr<Variant> variant =
      compiler.compileVariant(position, {.schedule = &schedule, .times = &entry.times});
  // A warning must be heard each time.
  if (succeeded(variant) && session.warnings.size() == warned) {
    entry.module.variants[position] = *variant;
    entry.schedule = printSchedule(schedule);
    cache.store(key, entry);
  }
  return variant;
}

Variant compileVariant(Session &session, const Request &request, size_t position) {
  if (ScheduleAttr tuned = tunedSchedule(session, request))
    if (FailureOr<Variant> variant = compileOrRecall(session, request, tuned, position); succeeded(variant))
      return *variant;
  // A schedule that another build recorded may no longer be legal.
  if (!session.errors.empty())
    session.warnings += "the tuned schedule is ignored; tune again: " + std::exchange(session.errors, "");
  return session.valueOf(compileOrRecall(session, request, {}, position));
}

template <typename T>
ArrayRef<T> listOf(const T *first, size_t count, const char *name) {
  return count ? ArrayRef(&given(first, name), count) : ArrayRef<T>();
}

NautilusCompileOptions readOptions(const NautilusCompileOptions *options) {
  if (options && options->structBytes != sizeof(*options))
    throw InputError(
        "set the options' structBytes to sizeof(NautilusCompileOptions), by this version's header");
  return options ? *options : NautilusCompileOptions{};
}

} // namespace

NautilusStatus nautilusCompile(const NautilusSpec *spec, const NautilusCompileOptions *chosen,
                               NautilusModule **module) {
  return create(module, [&] {
    const NautilusCompileOptions options = readOptions(chosen);
    Request request{given(spec, "spec").source,
                    {findTarget(options.target ? options.target : "").name,
                     options.precision ? options.precision : "default"},
                    options.flags};
    for (const NautilusSize &size : listOf(options.sizes, options.sizeCount, "sizes"))
      request.program.sizes[&given(size.name, "a size's name")] = size.value;
    ArrayRef<DLTensor> inputs = listOf(options.inputs, options.inputCount, "inputs");

    std::shared_ptr<SharedModule> shared;
    Session::run(request.source, [&](Session &session) {
      completeSizes(session, inputs, request.program.sizes);
      Compiler compiler = session.valueOf(Compiler::create(session.spec, request.program));
      if (!inputs.empty())
        requireShapes(compiler.outline(), inputs);
      const size_t typical = compiler.typicalVariant();
      Variant first = compileVariant(session, request, typical);
      shared = std::make_shared<SharedModule>(compiler.outline(), [=](size_t position) {
        Variant variant = first;
        if (position != typical)
          Session::run(request.source,
                       [&](Session &later) { variant = compileVariant(later, request, position); });
        return variant;
      });
      shared->warnings = session.warnings;
      if (request.flags & NAUTILUS_COMPILE_EXPLAIN)
        shared->explanation = session.explanation;
    });
    if (!(request.flags & NAUTILUS_COMPILE_LAZILY))
      for (size_t position = 0; position < shared->outline.variants.size(); ++position)
        shared->variant(position);
    return new NautilusModule{shared};
  });
}

const char *nautilusModuleWarnings(const NautilusModule *module) {
  return module ? module->shared->warnings.c_str() : nullptr;
}

const char *nautilusModuleExplanation(const NautilusModule *module) {
  return module ? module->shared->explanation.c_str() : nullptr;
}

NautilusStatus nautilusTargetOf(DLDevice device, const char **target) {
  return guarded([&] {
    const int type = device.device_type;
    const size_t ordinal = device.device_id;
    const std::vector<int> nvidia = type == kDLCUDA ? listGpus() : std::vector<int>();
    const std::vector<std::string> amd = type == kDLROCM ? listAmdGpus() : std::vector<std::string>();
    // The newest comes first.
    for (const Device &each : type == kDLCPU ? cpuDevices() : gpuDevices())
      if (type == kDLCPU || (ordinal < nvidia.size() && runsOn(each.name, nvidia[ordinal])) ||
          (ordinal < amd.size() && amd[ordinal] == each.name))
        return void(given(target, "target") = each.name.c_str());
    throw InputError(ordinal < nvidia.size() + amd.size()
                         ? "no target of this version runs on " + nameOf(device)
                         : "no driver knows of " + nameOf(device));
  });
}

NautilusStatus nautilusAddPtxasFolder(const char *folder) {
  return guarded([&] { addPtxasFolder(&given(folder, "folder")); });
}

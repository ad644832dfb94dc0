#include "Build.h"

#include "Signals.h"
#include "Tune.h"

#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Report/Page.h"
#include "nautilus/Tuning/KernelCache.h"
#include "nautilus/Tuning/Keys.h"
#include "nautilus/Tuning/Problem.h"

#include "llvm/ADT/ScopeExit.h"

#include <chrono>

using namespace mlir;

namespace nautilus::run {

std::vector<std::string> passNames(const Device &device) {
  std::vector<std::string> names = {"nautilus-prepare"};
  for (const Step &step : pipelineSteps(device))
    names.push_back(step.name.str());
  return names;
}

/// Adds the time until the end of the scope to the report.
static auto timeCompilation(Report &report) {
  return llvm::scope_exit([&report, start = std::chrono::steady_clock::now()] {
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.compileSeconds = report.compileSeconds.value_or(0) + elapsed.count();
  });
}

Build::Build(Module saved, const Options &options, Report &report)
    : options(options), report(report), module(std::move(saved)) {
  if (!options.schedule.empty() || options.tunes() || options.explain || !options.printAfter.empty() ||
      !options.page.empty())
    throw InputError(
        "a saved module is already compiled; --schedule, --tune, --explain, --report and --print-after "
        "need its spec alone");
  if (options.variant == "general")
    module.variants.erase(module.variants.begin(), module.variants.end() - 1);
  if (options.variant == "aligned")
    module.variants.resize(1);
}

Build::Build(const Source &source, const SpecSizes &sizes, const Tensors &inputs, const Device &device,
             const Options &options, Report &report)
    : options(options), report(report), spec(source.spec()), passes(passNames(device)) {
  SmallVector<StringRef> known(passes.begin(), passes.end());
  known.push_back("all");
  for (const std::string &pass : options.printAfter)
    requireOneOf(pass, known, "pass");

  chosen = {device.name, options.precision, options.variant != "general",
            merged(sizes.statics, sizes.typical)};
  chosen.solverSeconds = options.solverSeconds;
  if (options.tunes())
    chosen.schedule = tuneSchedule(source, chosen, inputs, options, report);
  auto timer = timeCompilation(report);
  if (!options.tunes() && options.schedule.empty()) {
    chosen.schedule = recordedSchedule(spec, chosen, options, report);
    report.recorded = static_cast<bool>(chosen.schedule);
  }
  if (!options.schedule.empty() &&
      !(chosen.schedule = readSchedule(options.schedule, source.spec().getContext())))
    throw AlreadyReported();
  compiler = valueOf(Compiler::create(source.spec(), chosen));
  module = compiler->outline();
  for (const std::vector<Buffer> *buffers : {&module.inputs, &module.results})
    for (const Buffer &buffer : *buffers)
      denseBytes(buffer, typicalSizes(module));
}

FailureOr<Build::Compiled> Build::compile(size_t position) {
  Compiled made;
  ScheduleAttr schedule;
  Observer observer{.listings = {options.emit == "llvm" ? &made.llvm : nullptr,
                                 options.emit == "asm" ? &made.assembly : nullptr},
                    .schedule = &schedule,
                    .times = &made.times};
  report::Page page;
  auto watch = [&](StringRef pass, Operation *ir) {
    if (!options.page.empty())
      page.observe(pass, ir);
    if (llvm::is_contained(options.printAfter, pass) || llvm::is_contained(options.printAfter, "all")) {
      std::string text = "// After " + pass.str() + "\n";
      llvm::raw_string_ostream out(text);
      ir->print(out);
      llvm::errs() << text << "\n";
    }
    if (llvm::raw_string_ostream out(made.mlir); options.emit == "mlir" && pass == passes.back())
      ir->print(out);
  };
  if (!options.page.empty() || !options.printAfter.empty() || options.emit == "mlir")
    observer.afterPass = watch;
  if (options.explain && !compiled.empty())
    report.explanation.emplace_back(module.variants[position].guarded ? "In the aligned variant:"
                                                                      : "In the general variant:");
  FailureOr<Variant> variant = compiler->compileVariant(position, observer);
  if (failed(variant))
    return failure();
  made.variant = std::move(*variant);
  made.schedule = printSchedule(schedule);
  if (report.tuning)
    page.addSearch(report.tuning->bestSeconds(), report.tuning->machine);
  if (!options.page.empty())
    made.page = page.render(made.variant, made.times, made.schedule);
  return made;
}

Build::Compiled Build::compileOrRecall(size_t position) {
  // The cache holds code, and nothing of the way there.
  const bool watches = options.explain || !options.page.empty() || !options.printAfter.empty() ||
                       llvm::is_contained({"llvm", "asm", "mlir"}, options.emit);
  const KernelCache cache(options.noCache ? "" : cacheFolderOf(options));
  const std::string key = options.noCache ? "" : kernelKey(spec, chosen, position);
  std::optional<KernelCache::Entry> entry = watches ? std::nullopt : cache.find(key);
  report.cached = entry && (report.cached || compiled.empty());
  if (entry)
    return {
        .variant = entry->module.variants.at(position), .schedule = entry->schedule, .times = entry->times};

  // A schedule that another build recorded may no longer be legal.
  const bool mayBeStale = report.recorded && position == compiler->typicalVariant();
  bool warned = false;
  FailureOr<Compiled> made = [&] {
    ScopedDiagnosticHandler watch(spec.getContext(), [&](Diagnostic &diagnostic) {
      warned |= diagnostic.getSeverity() == DiagnosticSeverity::Warning;
      if (!mayBeStale || diagnostic.getSeverity() != DiagnosticSeverity::Error)
        return failure();
      warn(report, "the tuned schedule is ignored; tune again: " + diagnostic.str());
      return success();
    });
    return compile(position);
  }();
  if (failed(made) && mayBeStale) {
    report.recorded = false;
    chosen.schedule = {};
    compiler = valueOf(Compiler::create(spec, chosen));
    return compileOrRecall(position);
  }
  // A warning must be heard each time.
  if (succeeded(made) && !warned) {
    entry = {module, made->schedule, made->times};
    entry->module.variants[position] = made->variant;
    cache.store(key, *entry);
  }
  return valueOf(std::move(made));
}

const Build::Compiled &Build::get(size_t position) {
  if (auto known = compiled.find(position); known != compiled.end())
    return known->second;
  if (!compiler)
    return compiled[position] = {.variant = module.variants[position],
                                 .assembly = module.variants[position].assembly};

  auto timer = timeCompilation(report);
  Activity activity("compiling");
  const Compiled &made = compiled[position] = compileOrRecall(position);
  if (admits(module, made.variant, typicalSizes(module)) &&
      (position == compiler->typicalVariant() || !report.predictedSeconds))
    report.predictedSeconds =
        totalSeconds(made.times, processorsOf(*findDevice(module.target), options.threads));
  return made;
}

const Build::Compiled &Build::typical() {
  std::vector<int64_t> sizes = typicalSizes(module);
  size_t position = 0;
  while (!admits(module, module.variants[position], sizes) || !admits(module, get(position).variant, sizes))
    ++position;
  return get(position);
}

const Variant &Build::typicalVariant() { return typical().variant; }

Executable Build::loadOn(Machine &machine) {
  // A schedule is checked even if these inputs select another variant.
  if (!options.schedule.empty())
    typical();
  return {module, machine, [this](size_t position) { return get(position).variant; }};
}

std::string Build::emit() {
  const std::string &kind = options.emit;
  if (kind == "module") {
    Module whole = module;
    for (auto [position, variant] : llvm::enumerate(whole.variants))
      variant = get(position).variant;
    return writeModule(whole);
  }
  const std::optional<GpuFacts> &gpu = findDevice(module.target)->gpu;
  if (kind == "hsaco" && (!gpu || gpu->vendor != Vendor::Amd))
    throw InputError("--emit hsaco needs an AMD GPU's --target; for others there are asm and llvm");
  if ((kind == "ptx" || kind == "cubin") && (!gpu || gpu->vendor != Vendor::Nvidia))
    throw InputError("--emit " + kind + " needs an NVIDIA GPU's --target; for others there are asm and llvm");
  const Compiled &made = typical();
  if (kind == "hsaco" && made.variant.binary.empty())
    throw InputError("there is no hsaco without ld.lld; install lld, or use --emit asm");
  const std::string &content = kind == "ptx"                        ? made.variant.assembly
                               : kind == "cubin" || kind == "hsaco" ? made.variant.binary
                               : kind == "asm"                      ? made.assembly
                               : kind == "llvm"                     ? made.llvm
                               : kind == "mlir"                     ? made.mlir
                                                                    : made.schedule;
  if (content.empty())
    throw InputError(compiler ? "there is no " + kind + " without ptxas; install CUDA, or use --emit ptx"
                              : "this module holds no " + kind + "; give its spec instead");
  return content;
}

} // namespace nautilus::run

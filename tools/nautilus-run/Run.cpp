#include "Run.h"

#include "Build.h"
#include "Execute.h"
#include "Results.h"
#include "Shrink.h"

#include "nautilus/Module/ModuleFile.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nautilus::run {

static SmallVector<StringRef> namesOf(const std::vector<Buffer> &buffers) {
  return llvm::map_to_vector(buffers, [](const Buffer &buffer) { return StringRef(buffer.name); });
}

static SmallVector<StringRef> namesOf(ArrayAttr tensors) {
  return llvm::map_to_vector(exprsOf(tensors), [](Expr tensor) { return tensor.label(); });
}

static Module loadModule(const llvm::MemoryBuffer &file, const Options &options) {
  Module module;
  try {
    module = readModule(file.getBuffer());
  } catch (const InputError &error) {
    throw InputError("cannot load '" + file.getBufferIdentifier().str() + "': " + error.what());
  }
  const Device &device = findTarget(module.target);
  if (device.name != module.target || (!options.target.empty() && &findTarget(options.target) != &device))
    throw InputError("the module was compiled for '" + module.target +
                     "'; leave out --target, or compile it again");
  return module;
}

/// Handles --report, --emit and --compile-only; false if there is something to run.
static bool finishWithoutRunning(Build &build, const Options &options, Report &report) {
  const Module &module = build.outline();
  report.name = module.name;
  report.target = module.target;
  report.typicalSizes.clear();
  for (const DynamicSize &size : module.sizes)
    report.typicalSizes[size.name] = size.typical;
  for (const Named &layout : options.layouts)
    if (!layout.name.empty())
      requireOneOf(layout.name, namesOf(module.inputs), "parameter");
  // At once, since the page is most wanted when the run then fails.
  if (!options.page.empty()) {
    OutputFiles page;
    page.add(options.page, build.page());
    page.commit();
  }
  if (options.emit.empty() && !options.compileOnly)
    return false;
  OutputFiles files;
  if (!options.emit.empty())
    files.add(options.emitTo.empty() ? "-" : options.emitTo, build.emit());
  report.describe(module, build.typicalVariant());
  files.commit();
  return true;
}

/// Whether there is a clock to time the kernels by.
static bool shouldMeasure(const Machine &machine, const Options &options, Report &report) {
  if (!options.bench || machine.kind() != Machine::Kind::Emulator)
    return options.bench;
  llvm::errs() << "warning: " << report.warnings.emplace_back("--bench measures nothing in the emulator")
               << "\n";
  return false;
}

static void runModule(const llvm::MemoryBuffer &file, const Options &options, Report &report) {
  if (options.verify || options.reference || options.shapes || !options.module.empty())
    throw InputError("that needs the spec; run `nautilus-run SPEC --module " + options.file + "`");
  Build build(loadModule(file, options), options, report);
  const Module &module = build.outline();
  if (finishWithoutRunning(build, options, report))
    return;
  SizeMap sizes = merged(options.sizes, options.runSizes);
  for (const std::string &name : llvm::make_first_range(sizes))
    requireOneOf(name, llvm::to_vector_of<StringRef>(llvm::make_first_range(report.typicalSizes)),
                 "dynamic size");
  checkOutputs(options, namesOf(module.results));
  Tensors inputs = readInputs(options, llvm::map_to_vector(module.inputs, [](const Buffer &input) {
                                return Parameter{input.name, input.element, input.shape.empty()};
                              }));
  for (const Buffer &input : module.inputs)
    if (!inputs.contains(input.name))
      throw InputError("a module cannot generate inputs; give --input " + input.name +
                       "=FILE, or run `nautilus-run SPEC --module " + options.file + "`");

  std::unique_ptr<Machine> machine = openMachine(findTarget(module.target), options, report);
  Executable executable = build.loadOn(*machine);
  Execution execution(executable, *machine, inputs, sizes, options);
  OutputFiles files;
  saveResults(options, inputs, execution.run(report), namesOf(module.results), files, report);
  if (shouldMeasure(*machine, options, report))
    execution.measure(report);
  files.commit();
}

namespace {

/// A spec with its given inputs, and each thing that may be asked of it.
class SpecRun {
public:
  SpecRun(std::unique_ptr<llvm::MemoryBuffer> file, const Options &options, Report &report)
      : options(options), report(report), source(std::move(file), options, report), spec(source.spec()) {
    report.name = spec.getSymName();
    checkOutputs(options, namesOf(spec.getOutputs()));
    inputs = readInputs(options, llvm::map_to_vector(exprsOf(spec.getParameters()), [](Expr tensor) {
                          return Parameter{tensor.label(), tensor.element(), tensor.shape().empty()};
                        }));
    sizes = bindSpecSizes(source, options, inputs);
    report.staticSizes = sizes.statics;
    report.typicalSizes = sizes.typical;
  }

  void listShapes() {
    DictionaryAttr all = resolve(sizes.run);
    SmallVector<Expr> tensors = exprsOf(spec.getParameters());
    for (DefineOp define : spec.getOps<DefineOp>())
      if (!define.getExample() && !define.getSubscripts())
        tensors.push_back(define.getTensor());
    for (Expr tensor : tensors) {
      std::string type(nameOf(tensor.element()));
      auto extents = llvm::map_to_vector(tensor.shape(), [](Expr extent) { return toString(extent); });
      if (!extents.empty())
        type += "[" + llvm::join(extents, ", ") + "] = " + toString(shapeOf(tensor, all));
      report.shapes.emplace_back(tensor.label(), type);
    }
  }

  void runReference() {
    report.referenceOnly = true;
    report.runSizes = chooseSizes(/*emulated=*/false);
    generateInputs(spec, resolve(report.runSizes), options.seed, inputs);
    reference::Evaluation evaluation = evaluateReference(spec, resolve(report.runSizes), inputs);
    report.strayReads = evaluation.strayReads;
    Tensors results;
    for (const reference::Result &result : evaluation.results)
      results[result.name] = HostTensor::from(result.values);
    saveResults(options, inputs, results, namesOf(spec.getOutputs()), files, report);
    chooseTolerances(source, options, results, report);
    files.commit();
  }

  void runKernels() {
    Build build = options.module.empty()
                      ? Build(source, sizes, inputs, findTarget(options.target), options, report)
                      : Build(loadMatchingModule(), options, report);
    if (finishWithoutRunning(build, options, report))
      return;
    std::unique_ptr<Machine> machine = openMachine(findTarget(report.target), options, report);
    Executable executable = build.loadOn(*machine);

    // A GPU's run that would show nothing else is verified.
    const bool emulated = machine->kind() == Machine::Kind::Emulator;
    const bool showsNothing =
        machine->kind() == Machine::Kind::Gpu && !options.bench && options.outputs.empty();
    const bool verifies = options.verify || (!hasTensors() && (emulated || showsNothing));
    const bool measures = shouldMeasure(*machine, options, report);
    const SizeMap runSizes = verifies ? chooseSizes(emulated) : sizes.run;
    Tensors given = runSizes != sizes.run ? inputs : Tensors();

    generateInputs(spec, resolve(runSizes), options.seed, inputs);
    std::optional<Execution> execution(std::in_place, executable, *machine, inputs, runSizes, options);
    Tensors results = execution->run(report);
    saveResults(options, inputs, results, namesOf(spec.getOutputs()), files, report);
    if (verifies)
      verifyResults(source, options, results, evaluateReference(spec, resolve(runSizes), inputs), report);
    if (measures && !report.failed()) {
      // What was shrunk to be verified is timed at full size.
      if (runSizes != sizes.run) {
        generateInputs(spec, resolve(sizes.run), options.seed, given);
        execution.emplace(executable, *machine, given, sizes.run, options);
      }
      execution->measure(report);
    }
    files.commit();
  }

private:
  DictionaryAttr resolve(const SizeMap &dynamic) {
    return valueOf(resolveSizes(spec, merged(sizes.statics, dynamic)));
  }

  bool hasTensors() const {
    return llvm::any_of(inputs, [](const auto &input) { return !input.second.shape.empty(); });
  }

  SizeMap chooseSizes(bool emulated) const {
    return hasTensors() ? sizes.run : shrinkSizes(source, sizes, emulated);
  }

  Module loadMatchingModule() {
    Module module = loadModule(*readFile(options.module, "the module"), options);
    auto matches = [](const std::vector<Buffer> &buffers, ArrayAttr tensors) {
      return llvm::equal(buffers, exprsOf(tensors), [](const Buffer &buffer, Expr tensor) {
        return buffer.name == tensor.label() && buffer.element == tensor.element();
      });
    };
    if (!matches(module.inputs, spec.getParameters()) || !matches(module.results, spec.getOutputs()))
      source.fail("the module '" + options.module + "' has other parameters or results than this spec",
                  "compile it again with --emit module");
    return module;
  }

  const Options &options;
  Report &report;
  Source source;
  SpecOp spec;
  Tensors inputs;
  SpecSizes sizes;
  OutputFiles files;
};

} // namespace

void runFile(const Options &options, Report &report) {
  if (!options.emitTo.empty())
    checkWritable(options.emitTo);
  if (!options.page.empty())
    checkWritable(options.page);
  std::unique_ptr<llvm::MemoryBuffer> file = readFile(options.file, "the spec");
  if (isModuleFile(file->getBuffer()))
    return runModule(*file, options, report);
  SpecRun run(std::move(file), options, report);
  if (options.shapes)
    run.listShapes();
  else if (options.reference)
    run.runReference();
  else
    run.runKernels();
}

} // namespace nautilus::run

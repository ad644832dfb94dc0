#include "Results.h"

#include "Signals.h"

#include "nautilus/Tensors/TensorFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"

using namespace mlir;

namespace nautilus::run {

static bool isSafetensors(StringRef path) { return path.ends_with_insensitive(".safetensors"); }

void checkOutputs(const Options &options, ArrayRef<StringRef> results) {
  llvm::StringSet<> paths;
  for (const auto &[name, path] : options.outputs) {
    if (!name.empty())
      requireOneOf(name, results, "result");
    bool isShared =
        (!paths.insert(path).second && path != "/dev/null") || (name.empty() && results.size() > 1);
    if (isShared && !isSafetensors(path))
      throw InputError("'" + path +
                       "' can hold one result; write --output NAME=FILE for each, or use .safetensors");
    if (path == "-")
      throw InputError("--output takes a file, not standard output");
    checkWritable(path);
  }
  for (const std::string &name : llvm::make_first_range(options.tolerances))
    if (!name.empty())
      requireOneOf(name, results, "result");
  if (isSafetensors(options.saveInputs))
    checkWritable(options.saveInputs);
}

void saveResults(const Options &options, const Tensors &inputs, const Tensors &results,
                 ArrayRef<StringRef> names, OutputFiles &files, Report &report) {
  std::map<std::string, std::map<std::string, const HostTensor *>> contents;
  for (StringRef name : names) {
    const HostTensor &tensor = results.at(name.str());
    ResultReport &listed = report.results.emplace_back(ResultReport{name.str(), tensor.type()});
    for (const Named &output : options.outputs)
      if (output.name.empty() || output.name == name)
        contents[listed.file = output.value][listed.name] = &tensor;
  }
  if (const std::string &path = options.saveInputs; !path.empty()) {
    if (std::error_code error =
            isSafetensors(path) ? std::error_code() : llvm::sys::fs::create_directories(path))
      throw InputError("cannot make the folder '" + path + "': " + error.message());
    for (const auto &[name, tensor] : inputs)
      contents[isSafetensors(path) ? path : path + "/" + name + ".npy"][name] = &tensor;
  }
  for (const auto &[path, tensors] : contents)
    files.add(path, isSafetensors(path) ? writeSafetensors(tensors) : writeNpy(*tensors.begin()->second));
}

reference::Evaluation evaluateReference(SpecOp spec, DictionaryAttr sizes, const Tensors &inputs) {
  Activity activity("running the reference interpreter");
  requireMemory(reference::estimateWork(spec, sizes).bytes, "the reference interpreter");
  return valueOf(reference::evaluate(spec, sizes, toArrays(inputs)));
}

/// What a line `// tolerance: y=1e-3` of the file says.
static std::optional<double> statedTolerance(StringRef text, StringRef result) {
  for (StringRef line : llvm::split(text, '\n')) {
    if (!line.consume_front("// tolerance:"))
      continue;
    for (StringRef item : llvm::split(line.trim(), ' '))
      if (double value = 0; item.split('=').first == result && llvm::to_float(item.split('=').second, value))
        return value;
  }
  return std::nullopt;
}

double relativeTolerance(const Source &source, const Options &options, const std::string &name,
                         Element element) {
  for (const std::string &key : {name, std::string()})
    if (auto flag = options.tolerances.find(key); flag != options.tolerances.end())
      return flag->second;
  if (!isReal(element))
    return 0;
  if (std::optional<double> stated = statedTolerance(source.text(), name))
    return *stated;
  const bool fast = options.precision == "fast";
  double tolerance = toleranceOf(element);
  for (Expr parameter : exprsOf(source.spec().getParameters())) {
    Element type = parameter.element();
    if (isReal(type) && bytesOf(type) == 1 && !fast)
      type = Element::BF16;
    // tf32 has the precision of f16.
    tolerance = std::max(tolerance, toleranceOf(type == Element::F32 && fast ? Element::F16 : type));
  }
  return tolerance;
}

static std::string formatReal(double value, Element element) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*g", element == Element::F64 ? 17 : 9, value);
  return text;
}

void chooseTolerances(const Source &source, const Options &options, const Tensors &results, Report &report) {
  for (ResultReport &listed : report.results)
    listed.tolerance = {relativeTolerance(source, options, listed.name, results.at(listed.name).element),
                        options.absoluteTolerance, options.mismatches};
}

void verifyResults(const Source &source, const Options &options, const Tensors &results,
                   const reference::Evaluation &evaluation, Report &report) {
  chooseTolerances(source, options, results, report);
  report.strayReads = evaluation.strayReads;
  for (auto [listed, expected] : llvm::zip_equal(report.results, evaluation.results)) {
    const HostTensor &actual = results.at(expected.name);
    if (actual.element != expected.values.element || actual.shape != expected.values.shape)
      throw InputError("the module gives '" + expected.name + "' as " + actual.type() +
                       ", and the spec does not");
    Verdict &verdict = listed.verdict.emplace();

    verdict.comparison = compare(actual, expected, *listed.tolerance);
    verdict.discontinuous = expected.discontinuous;
    if (!actual.size())
      continue;
    size_t worst = verdict.comparison.worst;
    verdict.at = actual.subscriptsOf(worst);
    bool real = isReal(actual.element);
    verdict.actual =
        real ? formatReal(actual.real(worst), actual.element) : llvm::itostr(actual.integer(worst));
    verdict.expected = real ? formatReal(expected.values.reals[worst], actual.element)
                            : llvm::itostr(expected.values.integers[worst]);
  }
}

} // namespace nautilus::run

// Any text is either refused with a message, or is a spec that prints as itself and can be evaluated.
#include "nautilus/Dialect/Spec/SpecFile.h"
#include "nautilus/Reference/Reference.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace nautilus;

/// LLVM's allocators poison their memory in inline code, which the uninstrumented libraries do not undo.
extern "C" const char *__asan_default_options() { return "allow_user_poisoning=0"; }

static void require(bool holds, const char *what) {
  if (!holds)
    llvm::report_fatal_error(what);
}

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

static void evaluateSmall(SpecOp spec) {
  NamedAttrList small;
  for (NamedAttribute size :
       llvm::concat<const NamedAttribute>(spec.getStaticSizes(), spec.getDynamicSizes()))
    small.append(size.getName(), Builder(spec).getI64IntegerAttr(size.getName().strref().back() % 4));
  DictionaryAttr sizes = small.getDictionary(spec.getContext());
  // The estimate leaves out example lines, whose reductions may be of any length.
  for (DefineOp line : llvm::make_early_inc_range(spec.getBody()->getOps<DefineOp>()))
    if (line.getExample())
      line.erase();
  if (reference::estimateWork(spec, sizes).operations > 1e5)
    return;
  FailureOr<reference::Inputs> inputs = reference::generateInputs(spec, sizes, 0);
  require(succeeded(inputs) && succeeded(reference::evaluate(spec, sizes, *inputs)),
          "a small spec was refused");
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  bool refused = false;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    refused |= diagnostic.getSeverity() == DiagnosticSeverity::Error;
  });
  OwningOpRef<ModuleOp> module = parseSpecText(StringRef(data, size), "fuzz", &context);
  require(refused == !module, "an error and a refusal go together");
  if (!module)
    return 0;
  std::string text = print(*module);
  OwningOpRef<ModuleOp> again = parseSpecText(text, "printed", &context);
  require(again && print(*again) == text, "printing does not round-trip");
  for (SpecOp spec : module->getOps<SpecOp>())
    evaluateSmall(spec);
  return 0;
}

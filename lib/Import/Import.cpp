#include "nautilus/Import/Import.h"

#include "Importer.h"

#include "nautilus/Dialect/Spec/Language.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace nautilus {
namespace {

void warnOfLostPrecision(Operation *function, SpecOp spec) {
  if (llvm::any_of(exprsOf(spec.getParameters()),
                   [](Expr tensor) { return tensor.element() == Element::F64; }))
    return;
  function->walk([](Operation *op) {
    auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
    if (!llvm::any_of(op->getResultTypes(), isDouble) || !llvm::any_of(op->getOperandTypes(), isDouble))
      return WalkResult::advance();
    emitWarning(op->getLoc(), "this is computed in f32, as no argument of the function is f64");
    return WalkResult::interrupt();
  });
}

LogicalResult importFunctions(ModuleOp module) {
  SmallVector<Operation *> originals;
  SmallVector<OwningOpRef<SpecOp>> specs;
  for (Operation &op : *module.getBody()) {
    if (isa<SpecOp>(op))
      continue;
    originals.push_back(&op);
    if (op.getName().getStringRef() != "func.func" ||
        SymbolTable::getSymbolVisibility(&op) != SymbolTable::Visibility::Public)
      continue;
    try {
      DenseMap<Expr, Expr> known;
      OwningOpRef<SpecOp> spec;
      while (!spec)
        spec = import::Importer(&op, known).run();
      if (failed(verify(*spec)))
        return failure();
      warnOfLostPrecision(&op, *spec);
      specs.push_back(std::move(spec));
    } catch (const import::Refusal &refusal) {
      return emitError(refusal.location, refusal.message);
    }
  }
  for (Operation *op : originals)
    op->erase();
  for (OwningOpRef<SpecOp> &spec : specs)
    module.push_back(spec.release());
  return module.getBody()->empty() ? emitError(module.getLoc(), "this file has no public 'func.func'")
                                   : success();
}

struct ImportPass : PassWrapper<ImportPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ImportPass)

  StringRef getArgument() const override { return "nautilus-import"; }
  StringRef getDescription() const override { return "Turn each public function over linalg into a spec"; }
  void getDependentDialects(DialectRegistry &registry) const override { registry.insert<NautilusDialect>(); }
  void runOnOperation() override {
    if (failed(importFunctions(getOperation())))
      signalPassFailure();
  }
};

/// What a file holds outside its comments and strings.
struct Survey {
  bool hasFunctions = false, hasSpecs = false;
  /// The first place that nests past the limit, where MLIR's parser would go on to recurse without one.
  size_t tooDeep = StringRef::npos;

  explicit Survey(StringRef text) {
    unsigned depth = 0;
    for (size_t at = 0; at < text.size(); ++at) {
      StringRef rest = text.drop_front(at);
      hasFunctions |= rest.starts_with("func.func") || rest.starts_with("\"func.func\"");
      hasSpecs |= rest.starts_with("nautilus.spec");
      if (rest.starts_with("//"))
        at = std::min(text.size(), text.find_first_of("\r\n", at));
      else if (rest[0] == '"')
        at = std::min(text.size(), text.find_first_of("\"\n", at + 1));
      else if (StringRef("([{<").contains(rest[0]) && ++depth > kMostNesting)
        tooDeep = std::min(tooDeep, at);
      else if (StringRef(")]}>").contains(rest[0]) && depth && text[at - 1] != '-')
        --depth;
    }
  }
};

} // namespace

void registerImportPass() { PassRegistration<ImportPass>(); }

OwningOpRef<ModuleOp> readSpecs(StringRef bytes, StringRef fileName, MLIRContext *context) {
  const std::string text = decodeText(bytes);
  const Survey survey(text);
  if (!survey.hasFunctions || survey.hasSpecs)
    return parseSpecText(text, fileName, context);
  if (survey.tooDeep != StringRef::npos) {
    emitError(
        FileLineColLoc::get(context, fileName, StringRef(text).take_front(survey.tooDeep).count('\n') + 1, 1))
        << "brackets nest over " << kMostNesting << " deep";
    return {};
  }
  DialectRegistry registry;
  registerImportedDialects(registry);
  context->appendDialectRegistry(registry);
  context->loadDialect<NautilusDialect>();
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, context, fileName);
  return module && succeeded(importFunctions(*module)) ? std::move(module) : nullptr;
}

} // namespace nautilus

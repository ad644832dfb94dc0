#include "nautilus/Compiler/Compiler.h"

#include "Attempt.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Module/Shapes.h"
#include "nautilus/Scheduler/Tiles.h"
#include "nautilus/Target/Buffers.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace nautilus {

static FailureOr<ProgramOp> prepareIn(ModuleOp holder, SpecOp spec, const ProgramOptions &options) {
  OpBuilder builder = OpBuilder::atBlockEnd(holder.getBody());
  return prepare(builder, spec, options);
}

/// A static dimension of 0, for one, fails the guard at any dynamic sizes.
static bool canBeAligned(ProgramOp program) {
  for (ArrayAttr tensors : {program.getParameters(), program.getOutputs()})
    for (Expr tensor : exprsOf(tensors))
      for (Expr extent : tensor.shape())
        if (int64_t value = extent.asInteger().value_or(1); value < 1 || value > kLargestAlignedSize)
          return false;
  return true;
}

FailureOr<Compiler> Compiler::create(SpecOp spec, ProgramOptions options) {
  DialectRegistry registry;
  registerDialects(registry);
  spec.getContext()->appendDialectRegistry(registry);
  spec.getContext()->loadAllAvailableDialects();

  OwningOpRef<ModuleOp> holder = ModuleOp::create(spec.getLoc());
  FailureOr<ProgramOp> program = prepareIn(*holder, spec, options);
  if (failed(program))
    return failure();
  Compiler compiler;
  compiler.spec = spec;
  compiler.options = std::move(options);
  Module &module = compiler.module;
  const Device &device = deviceOf(*program);
  module = {spec.getSymName().str(), device.name, device.cpu ? device.cpu->features : ""};
  for (NamedAttribute size : program->getSizes())
    module.sizes.push_back({size.getName().str(), cast<IntegerAttr>(size.getValue()).getInt()});
  for (auto [tensors, buffers] : {std::pair(program->getParameters(), &module.inputs),
                                  std::pair(program->getOutputs(), &module.results)})
    for (Expr tensor : exprsOf(tensors)) {
      FailureOr<Buffer> buffer = describeBuffer(tensor, *program);
      if (failed(buffer))
        return failure();
      buffers->push_back(*buffer);
    }
  if (program->getAligned() && canBeAligned(*program)) {
    // With no kernels yet, this is the guard alone.
    FailureOr<Variant> guard = describeVariant(*program);
    if (failed(guard))
      return failure();
    module.variants.push_back(*guard);
  }
  module.variants.emplace_back();
  return compiler;
}

size_t Compiler::typicalVariant() const {
  auto admitsTypical = [&](const Variant &variant) { return admits(module, variant, typicalSizes(module)); };
  return llvm::find_if(module.variants, admitsTypical) - module.variants.begin();
}

FailureOr<Variant> Compiler::compileVariant(size_t position, const Observer &observer) const {
  ProgramOptions chosen = options;
  chosen.aligned = module.variants[position].guarded;
  if (position != typicalVariant())
    chosen.schedule = {};
  OwningOpRef<ModuleOp> holder = ModuleOp::create(spec->getLoc());
  FailureOr<ProgramOp> program = prepareIn(*holder, spec, chosen);
  if (failed(program))
    return failure();

  if (observer.afterPass)
    observer.afterPass("nautilus-prepare", *holder);
  const Device &device = deviceOf(*program);
  if (!device.gpu || observer.afterPass || observer.listings.llvm || observer.listings.assembly)
    return finish(*program, 0, observer);

  // With nobody to watch the passes, the attempt that ends the search for tiles is the compilation.
  size_t search = positionOfStep(kAvoidSpills, device);
  if (failed(runSteps(*program, 0, search, observer)))
    return failure();
  std::optional<Attempt> made = avoidSpills(*program);
  if (!made)
    return finish(*program, search + 1, observer);
  for (Diagnostic &diagnostic : made->diagnostics)
    spec->getContext()->getDiagEngine().emit(std::move(diagnostic));
  if (observer.schedule)
    *observer.schedule = made->schedule;
  if (observer.times)
    *observer.times = made->times;
  return std::move(made->variant);
}

FailureOr<Module> compile(SpecOp spec, const ProgramOptions &options) {
  FailureOr<Compiler> compiler = Compiler::create(spec, options);
  if (failed(compiler))
    return failure();
  Module module = compiler->outline();
  for (auto [position, variant] : llvm::enumerate(module.variants)) {
    FailureOr<Variant> whole = compiler->compileVariant(position);
    if (failed(whole))
      return failure();
    variant = std::move(*whole);
  }
  return module;
}

} // namespace nautilus

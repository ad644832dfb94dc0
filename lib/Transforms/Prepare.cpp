#include "nautilus/Transforms/Prepare.h"

#include "nautilus/Device/Device.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace nautilus {

FailureOr<DictionaryAttr> resolveSizes(SpecOp spec, const SizeMap &overrides) {
  Builder builder(spec.getContext());
  NamedAttrList sizes(spec.getStaticSizes());
  sizes.append(spec.getDynamicSizes());
  for (const auto &[name, value] : overrides) {
    if (!sizes.get(name)) {
      InFlightDiagnostic error = emitError(spec.getLoc())
                                 << "'" << spec.getSymName() << "' has no size '" << name << "'; it has";
      for (NamedAttribute size : sizes)
        error << " " << size.getName().getValue();
      return error << (sizes.empty() ? " none" : "");
    }
    if (value < 0)
      return emitError(spec.getLoc()) << "size '" << name << "' is " << value << "; sizes start at 0";
    sizes.set(name, builder.getI64IntegerAttr(value));
  }
  for (NamedAttribute size : sizes)
    if (StringRef name = size.getName(); !isa<IntegerAttr>(size.getValue()))
      return emitError(spec.getLoc())
             << "size '" << name << "' has no value; give it one in static(...), with --size " << name
             << "=VALUE, or through an input";
  return sizes.getDictionary(spec.getContext());
}

static Expr foldConstants(Expr node) {
  MLIRContext *context = node.getContext();
  if (node.is(Kind::Tensor) || node.is(Kind::Index))
    return node.with(llvm::map_to_vector(node.operands(), [&](Expr extent) {
      return extent.asInteger().value_or(0) < 0 ? Expr::integer(context, 0) : extent;
    }));
  if (!isElementwise(node.kind()) || !llvm::all_of(node.operands(), [](Expr e) { return e.isConstant(); }))
    return node;
  std::optional<int64_t> value = evaluateSizes(node, {});
  if (!value)
    return node;
  return node.domain() == Domain::Bool ? Expr::boolean(context, *value) : Expr::integer(context, *value);
}

static SmallVector<DefineOp> neededDefinitions(SpecOp spec) {
  DenseSet<Expr> needed(llvm::from_range, exprsOf(spec.getOutputs()));
  SmallVector<DefineOp> kept;
  for (DefineOp define : llvm::reverse(spec.getBody()->getOps<DefineOp>())) {
    if (define.getExample() || !needed.contains(define.getTensor()))
      continue;
    kept.push_back(define);
    forEachNode(define.getValue(), [&](Expr node) {
      if (node.is(Kind::Tensor))
        needed.insert(node);
    });
  }
  std::reverse(kept.begin(), kept.end());
  return kept;
}

FailureOr<ProgramOp> prepare(OpBuilder &builder, SpecOp spec, const ProgramOptions &options) {
  MLIRContext *context = spec.getContext();
  if (!findDevice(options.target))
    return emitError(spec.getLoc()) << "'" << options.target << "' is no target";
  if (!llvm::is_contained({"strict", "default", "fast"}, options.precision))
    return emitError(spec.getLoc()) << "'" << options.precision
                                    << "' is no precision; use strict, default or fast";
  FailureOr<DictionaryAttr> sizes = resolveSizes(spec, options.sizes);
  if (failed(sizes))
    return failure();

  auto fix = [&](Expr root) {
    return rewriteNodes(root, [&](Expr node) {
      if (node.is(Kind::Size) && !spec.getDynamicSizes().contains(node.label()))
        return Expr::integer(context, sizes->getAs<IntegerAttr>(node.label()).getInt());
      return foldConstants(node);
    });
  };
  auto fixAll = [&](ArrayAttr roots) { return arrayOf(context, llvm::map_to_vector(exprsOf(roots), fix)); };

  NamedAttrList typical;
  for (NamedAttribute size : spec.getDynamicSizes())
    typical.append(size.getName(), sizes->get(size.getName()));
  auto program = ProgramOp::create(builder, spec.getLoc(), spec.getSymName(), fixAll(spec.getParameters()),
                                   fixAll(spec.getOutputs()), typical.getDictionary(context), options.target,
                                   options.precision, options.aligned, options.schedule);
  if (options.solverSeconds > 0)
    program->setAttr(kSolverSecondsName, builder.getF64FloatAttr(options.solverSeconds));
  OpBuilder body = OpBuilder::atBlockEnd(&program.getRegion().emplaceBlock());
  for (DefineOp define : neededDefinitions(spec))
    DefineOp::create(body, define.getLoc(), fix(define.getTensor()), fixAll(define.getIndices()),
                     fix(define.getValue()), /*example=*/false);
  return program;
}

} // namespace nautilus

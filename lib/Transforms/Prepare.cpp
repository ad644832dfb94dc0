#include "nautilus/Transforms/Prepare.h"

#include "Effects.h"

#include "nautilus/Device/Device.h"

#include "mlir/IR/Builders.h"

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
  program.getRegion().emplaceBlock();
  SmallVector<fusion::Definition, 0> lines;
  for (DefineOp op : spec.getOps<DefineOp>()) {
    if (op.getExample())
      continue;
    lines.push_back({fix(op.getTensor()), exprsOf(fixAll(op.getIndices())), fix(op.getValue()), op.getLoc()});
    if (op.getAlong())
      lines.back().along = fix(op.getAlongAttr());
    if (op.getSubscripts()) {
      lines.back().target = lines.back().tensor;
      lines.back().subscripts = exprsOf(fixAll(op.getSubscriptsAttr()));
    }
  }
  fusion::setDefinitions(program, separateEffects(lines, program));
  return program;
}

} // namespace nautilus

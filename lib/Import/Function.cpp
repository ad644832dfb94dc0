// A function's signature, its ops in order, and the spec that they add up to.
#include "Importer.h"

#include "nautilus/Dialect/Spec/Language.h"

using namespace mlir;

namespace nautilus::import {

void refuse(Operation *op, const Twine &why) {
  std::string reason = why.str();
  throw Refusal{
      op->getLoc(),
      "cannot import '" + op->getName().getStringRef().str() + "': " +
          (reason.empty()
               ? "the language has nothing like it; lower it to linalg.generic over arith and math, or "
                 "compute it outside this function"
               : reason)};
}

Importer::Importer(Operation *function, DenseMap<Expr, Expr> &known)
    : function(function), context(function->getContext()), known(known) {}

Element Importer::elementOfValue(Value value) const {
  Type type = getElementTypeOrSelf(value.getType());
  std::optional<Element> element = type.isIndex() ? Element::I64 : elementOf(type);
  if (element && (isa<RankedTensorType>(value.getType()) || type == value.getType()))
    return *element;
  std::string text;
  llvm::raw_string_ostream(text)
      << "the language has no type like " << value.getType() << "; use ranked tensors of "
      << llvm::join(llvm::map_range(kElementNames, [](auto name) { return StringRef(name); }), ", ");
  refuse(value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp(), text);
}

void Importer::declareParameters() {
  // What the schedule is chosen for, until --size says more.
  constexpr int64_t kTypicalBatch = 2, kTypicalExtent = 512;
  for (BlockArgument argument : function->getRegion(0).getArguments()) {
    const Element element = elementOfValue(argument);
    const std::string name = names.fresh("arg" + Twine(argument.getArgNumber()));
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    Exprs shape;
    for (auto [d, extent] : llvm::enumerate(type ? type.getShape() : ArrayRef<int64_t>())) {
      Expr size = ShapedType::isStatic(extent) ? integer(extent)
                                               : Expr::size(context, name + "_d" + std::to_string(d));
      for (Expr before; before != size;)
        size = rewriteNodes(before = size, [&](Expr node) { return known.lookup_or(node, node); });
      if (size.is(Kind::Size) && !sizes.get(size.label()))
        sizes.set(size.label(), Builder(context).getI64IntegerAttr(
                                    d + 2 < size_t(type.getRank()) ? kTypicalBatch : kTypicalExtent));
      shape.push_back(size);
    }
    Expr parameter = parameters.emplace_back(Expr::tensor(context, name, element, shape));
    values[argument] = {shape, [=](ArrayRef<Expr> at) { return Expr::read(parameter, at); }};
    if (element == Element::F64)
      real = element;
  }
}

void Importer::requireEqual(Expr a, Expr b) {
  // 4 * B == 4 * C
  if (a.is(Kind::Mul) && b.is(Kind::Mul) && a.operand(1) == b.operand(1) && a.operand(1).asInteger() > 0)
    return requireEqual(a.operand(0), b.operand(0));
  // The earlier name stays.
  if (!a.is(Kind::Size) || (b.is(Kind::Size) && a.label().compare_numeric(b.label()) < 0))
    std::swap(a, b);
  if (!a.is(Kind::Size) || !isSizeExpression(b) || known.contains(a))
    return;
  // A size must not come to stand for itself.
  bool isCircular = false;
  forEachNode(b, [&](Expr node) { isCircular |= node == a || known.contains(node); });
  if (isCircular)
    return;
  known[a] = b;
  hasLearnt = true;
}

Exprs Importer::freshIndices(ArrayRef<Expr> shape, StringRef stem) {
  Exprs indices;
  for (auto [position, extent] : llvm::enumerate(shape))
    indices.push_back(Expr::index((stem + Twine(position)).str(), extent));
  return indices;
}

Tensor Importer::define(StringRef name, ArrayRef<Expr> indices, Expr value, Element element,
                        Location location) {
  if (element == Element::F64)
    element = name.starts_with("result") ? element : real;
  if (elementOfDefinition(value, real) != element)
    value = Expr::cast(element, value);
  Exprs shape = llvm::map_to_vector(indices, [](Expr index) { return index.bound(); });
  Expr tensor = Expr::tensor(context, names.fresh(name), element, shape);
  definitions.push_back({tensor, Exprs(indices), value, location});
  return {shape, [=](ArrayRef<Expr> at) { return Expr::read(tensor, at); }};
}

void Importer::importCall(Operation *op) {
  constexpr unsigned kDeepestCall = 64;
  Operation *callee = SymbolTable::lookupNearestSymbolFrom(op, op->getAttrOfType<SymbolRefAttr>("callee"));
  if (!callee || !callee->getRegion(0).hasOneBlock())
    refuse(op, "its callee must have a body of one block");
  if (++callDepth > kDeepestCall)
    refuse(op, "calls nest over " + Twine(kDeepestCall) + " deep; is it recursive?");
  for (auto [argument, operand] : llvm::zip_equal(callee->getRegion(0).getArguments(), op->getOperands()))
    values[argument] = tensor(operand);
  SmallVector<Tensor> returned = importBlock(callee->getRegion(0).front());
  for (auto [result, value] : llvm::zip_equal(op->getResults(), returned))
    values[result] = value;
  --callDepth;
}

void Importer::importBranches(Operation *op) {
  if (!op->getNumResults() || llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
    refuse(op, "it must choose between scalars");
  ++branchDepth;
  SmallVector<Tensor> taken = importBlock(op->getRegion(0).front()),
                      other = importBlock(op->getRegion(1).front());
  --branchDepth;
  for (auto [result, a, b] : llvm::zip_equal(op->getResults(), taken, other))
    setScalar(result, where(scalar(op->getOperand(0)), a.at({}), b.at({})));
}

void Importer::importOp(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (++operations > kMostOperations)
    refuse(op, "the function has over " + Twine(kMostOperations) + " ops, with its calls written out");
  for (Value result : op->getResults())
    if (isa<ShapedType>(result.getType()))
      elementOfValue(result);
  if (name == "func.call")
    return importCall(op);
  if (name == "linalg.softmax")
    return importSoftmax(op);
  if (name == "linalg.index")
    return setScalar(op->getResult(0), loopIndices[op->getAttrOfType<IntegerAttr>("dim").getInt()]);
  if (name == "scf.if")
    return importBranches(op);
  if (name == "cf.assert") {
    // Of what a function asserts, a spec can hold that two sizes are equal.
    if (Expr condition = scalar(op->getOperand(0)); condition.is(Kind::Equal) && !branchDepth)
      requireEqual(condition.operand(0), condition.operand(1));
    return;
  }
  if (std::optional<Structure> structure = structureOf(op))
    return importStructured(op, *structure);
  if (std::optional<Tensor> view = importView(op)) {
    if (auto type = dyn_cast<RankedTensorType>(op->getResult(0).getType()))
      for (auto [extent, stated] : llvm::zip_equal(view->shape, type.getShape()))
        if (ShapedType::isStatic(stated))
          requireEqual(std::exchange(extent, integer(stated)), integer(stated));
    values[op->getResult(0)] = *view;
    return;
  }

  // Arithmetic, on scalars or on whole tensors.
  if (op->getNumResults() != 1 || op->getNumRegions())
    refuse(op);
  Exprs shape;
  for (Value operand : op->getOperands())
    for (auto [d, extent] : llvm::enumerate(values.at(operand).shape))
      d < shape.size() ? requireEqual(shape[d], extent) : shape.push_back(extent);
  Exprs indices = freshIndices(shape);
  Expr value =
      applyScalarOp(op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
                      return tensor(operand).shape.empty() ? scalar(operand) : tensor(operand).at(indices);
                    }));
  if (!value)
    refuse(op);
  if (value.depth() > kMostDepth)
    refuse(op, "it ends a chain of over " + Twine(kMostDepth) + " scalar ops");
  if (isa<ShapedType>(op->getResult(0).getType()))
    values[op->getResult(0)] = define("t", indices, value, elementOfValue(op->getResult(0)), op->getLoc());
  else
    setScalar(op->getResult(0), value);
}

SmallVector<Tensor> Importer::importBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    importOp(&op);
  return llvm::map_to_vector(block.getTerminator()->getOperands(),
                             [&](Value value) { return tensor(value); });
}

OwningOpRef<SpecOp> Importer::run() {
  if (!function->getRegion(0).hasOneBlock())
    refuse(function, "its body must be one block, with no branches");
  declareParameters();
  Block &body = function->getRegion(0).front();
  SmallVector<Tensor> returned = importBlock(body);
  if (hasLearnt)
    return nullptr;

  Exprs outputs;
  for (auto [position, result] : llvm::enumerate(returned)) {
    Exprs indices = freshIndices(result.shape);
    define(returned.size() == 1 ? "result" : "result" + std::to_string(position), indices, result.at(indices),
           elementOfValue(body.getTerminator()->getOperand(position)), body.getTerminator()->getLoc());
    outputs.push_back(definitions.back().tensor);
  }
  OpBuilder builder(context);
  auto spec = SpecOp::create(builder, function->getLoc(), SymbolTable::getSymbolName(function),
                             arrayOf(context, parameters), arrayOf(context, outputs),
                             builder.getDictionaryAttr({}), sizes.getDictionary(context));
  builder.setInsertionPointToEnd(&spec.getRegion().emplaceBlock());
  for (const fusion::Definition &definition : definitions)
    DefineOp::create(builder, definition.location, definition.tensor, definition.indices, definition.value);
  return spec;
}

} // namespace nautilus::import

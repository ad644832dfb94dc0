#include "nautilus/Dialect/Tile/Ops.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "nautilus/Dialect/Tile/Ops.op-defs.inc"

using namespace mlir;

namespace nautilus::tile {

static bool includes(ArrayRef<Axis> all, ArrayRef<Axis> some) {
  return llvm::all_of(some, [&](Axis axis) { return llvm::is_contained(all, axis); });
}

static size_t arityOf(Kind function) {
  if (function == Kind::Fma || function == Kind::Where)
    return 3;
  return function <= Kind::Max || (function >= Kind::Less && function <= Kind::Or) ? 2 : 1;
}

static Type mappedType(Kind function, ValueRange inputs) {
  bool compares = function >= Kind::Less && function <= Kind::Equal;
  Type element = elementTypeOf(inputs.back());
  return tileOf(allAxesOf(inputs), compares ? IntegerType::get(element.getContext(), 1) : element);
}

void MapOp::build(OpBuilder &builder, OperationState &state, Kind function, ValueRange inputs) {
  build(builder, state, mappedType(function, inputs), function, inputs);
}

LogicalResult MapOp::verify() {
  if (!isElementwise(getFunction()) || getFunction() >= Kind::Cast ||
      getInputs().size() != arityOf(getFunction()))
    return emitOpError() << "has no element-wise function of " << getInputs().size() << " operands";
  bool selects = getFunction() == Kind::Where;
  if (selects && !elementTypeOf(getInputs().front()).isInteger(1))
    return emitOpError() << "needs a condition of i1";
  for (Value input : getInputs().drop_front(selects))
    if (elementTypeOf(input) != elementTypeOf(getInputs().back()))
      return emitOpError() << "mixes element types; cast first";
  if (Type expected = mappedType(getFunction(), getInputs()); getType() != expected)
    return emitOpError() << "must give " << expected;
  return success();
}

LogicalResult CastOp::verify() {
  return axesOf(getInput()) == axesOf(getType()) ? success() : emitOpError() << "must keep the axes";
}

LogicalResult BroadcastOp::verify() {
  if (!includes(axesOf(getType()), axesOf(getInput())) ||
      elementTypeOf(getType()) != elementTypeOf(getInput()))
    return emitOpError() << "may only add axes";
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getReduction() < Kind::Sum || getReduction() > Kind::All)
    return emitOpError() << "takes sum, prod, max_of, min_of, any or all";
  if (!includes(axesOf(getInput()), axesOf(getType())) ||
      elementTypeOf(getType()) != elementTypeOf(getInput()))
    return emitOpError() << "may only remove axes";
  return success();
}

Axis DotOp::getContractedAxis() {
  for (Axis axis : axesOf(getLhs()))
    if (!llvm::is_contained(axesOf(getType()), axis))
      return axis;
  return {};
}

LogicalResult DotOp::verify() {
  Axes kept = allAxesOf({getLhs(), getRhs()});
  llvm::erase(kept, getContractedAxis());
  if (!llvm::is_contained(axesOf(getRhs()), getContractedAxis()) || ArrayRef<Axis>(kept) != axesOf(getType()))
    return emitOpError() << "must contract exactly one axis, which both factors have";
  if (elementTypeOf(getLhs()) != elementTypeOf(getRhs()))
    return emitOpError() << "needs factors of one type";
  return success();
}

static LogicalResult verifyAccess(Operation *op, Expr tensor, ValueRange offsets, ArrayAttr along,
                                  Type type) {
  if (!tensor.is(Kind::Tensor) || offsets.size() != tensor.shape().size() || along.size() != offsets.size())
    return op->emitOpError() << "needs a tensor, with an offset and an axis name for each dimension";
  Axes axes = allAxesOf(offsets);
  for (auto name : along.getAsRange<StringAttr>())
    if (!name.empty())
      axes.push_back(findAxis(axesOf(type), name).value_or(Axis{name}));
  if (Type expected = tileOf(axes, typeOf(tensor.element(), op->getContext())); type != expected)
    return op->emitOpError() << "moves " << expected << ", not " << type;
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getTensor(), getOffsets(), getAlong(), getType());
}

LogicalResult StoreOp::verify() {
  if (getMask() && !includes(axesOf(getValue()), axesOf(getMask())))
    return emitOpError() << "has a mask along an axis that the value lacks";
  return verifyAccess(*this, getTensor(), getOffsets(), getAlong(), getValue().getType());
}

} // namespace nautilus::tile

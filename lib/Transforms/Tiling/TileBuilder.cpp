#include "TileBuilder.h"

#include "nautilus/Analysis/Simplify.h"

using namespace mlir;
using namespace nautilus::tile;

namespace nautilus::tiling {

Expr constantOf(Value value) {
  if (auto broadcast = value.getDefiningOp<BroadcastOp>())
    return constantOf(broadcast.getInput());
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return {};
  if (auto real = dyn_cast<FloatAttr>(constant.getValue()))
    return Expr::real(value.getContext(), real.getValueAsDouble());
  APInt bits = cast<IntegerAttr>(constant.getValue()).getValue();
  return bits.getBitWidth() == 1 ? Expr::boolean(value.getContext(), bits.isOne())
                                 : Expr::integer(value.getContext(), bits.getSExtValue());
}

MapOp mapOf(Value value, Kind function) {
  auto map = value.getDefiningOp<MapOp>();
  return map && map.getFunction() == function ? map : MapOp();
}

bool holdsReals(Value value) { return isa<FloatType>(elementTypeOf(value)); }

int64_t elementCount(ArrayRef<Axis> axes) {
  uint64_t count = 1;
  for (Axis axis : axes)
    count = llvm::SaturatingMultiply<uint64_t>(count, axis.extent);
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

bool hasAxisBeyond(Value value, Value other) {
  return llvm::any_of(axesOf(value), [&](Axis axis) { return !llvm::is_contained(axesOf(other), axis); });
}

Value TileBuilder::constant(Expr value, Type type) {
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(*this, getFloatAttr(type, *value.asReal()));
  if (type.isInteger(1))
    return arith::ConstantOp::create(*this, getBoolAttr(*value.asInteger() != 0));
  return arith::ConstantOp::create(*this, getIntegerAttr(type, *value.asInteger()));
}

Value TileBuilder::integer(int64_t value) {
  return constant(Expr::integer(getContext(), value), getI64Type());
}

Value TileBuilder::real(double value, Value like) {
  return constant(Expr::real(getContext(), value), elementTypeOf(like));
}

/// Whether `function` of any x and this constant is x.
static bool isNeutral(Kind function, Expr constant) {
  if (!constant)
    return false;
  if (function == Kind::Sub)
    return constant.asReal() == 0.0;
  if (function == Kind::Div || (function == Kind::FloorDiv && constant.is(Kind::Int)))
    return constant.asReal() == 1.0;
  return llvm::any_of(std::array{Kind::Sum, Kind::Prod, Kind::MaxOf, Kind::MinOf, Kind::Any, Kind::All},
                      [&](Kind reduction) {
                        return combinerOf(reduction) == function &&
                               constant == identityOf(reduction, constant.domain(), constant.getContext());
                      });
}

Value TileBuilder::foldMap(Kind function, ArrayRef<Value> inputs) {
  auto constants = llvm::map_to_vector(inputs, constantOf);
  if (function == Kind::Where)
    return constants[0] ? inputs[*constants[0].asInteger() ? 1 : 2] : Value();
  if (!llvm::is_contained(constants, Expr())) {
    Expr result = fold(function, constants);
    return constant(result, result.is(Kind::Bool) ? getI1Type() : elementTypeOf(inputs[0]));
  }
  if (inputs.size() != 2)
    return {};
  if (isNeutral(function, constants[1]))
    return inputs[0];
  if (function != Kind::Sub && function != Kind::Div && function != Kind::FloorDiv &&
      isNeutral(function, constants[0]))
    return inputs[1];
  for (auto [input, value] : llvm::zip_equal(inputs, constants))
    if (value &&
        ((function == Kind::And || function == Kind::Mul) ? value.asInteger() == 0 : function == Kind::Or))
      return input;
  return {};
}

Value TileBuilder::map(Kind function, ArrayRef<Value> inputs) {
  if (Value folded = foldMap(function, inputs))
    return folded;
  if (MapOp negation = mapOf(inputs[0], Kind::Not); negation && function == Kind::Where)
    return map(function, {negation.getInputs()[0], inputs[2], inputs[1]});
  return MapOp::create(*this, function, inputs);
}

Value TileBuilder::convert(Value input, Type elementType) {
  if (elementTypeOf(input) == elementType)
    return input;
  if (Expr value = constantOf(input)) {
    // An integer that a double does not hold would be rounded twice.
    bool isExact = value.is(Kind::Real) || std::abs(*value.asReal()) < 0x1p53;
    if (((elementType.isF32() || elementType.isF64()) && isExact) ||
        (elementType.isInteger(64) && value.asInteger()))
      return constant(value, elementType);
  }
  // Widening a real is exact, so a further conversion can start from the narrow one.
  if (auto inner = input.getDefiningOp<CastOp>();
      inner && isa<FloatType>(elementType) && holdsReals(input) && holdsReals(inner.getInput()) &&
      elementTypeOf(inner.getInput()).getIntOrFloatBitWidth() < elementTypeOf(input).getIntOrFloatBitWidth())
    return convert(inner.getInput(), elementType);
  return CastOp::create(*this, tileOf(axesOf(input), elementType), input);
}

Value TileBuilder::broadcast(Value input, ArrayRef<Axis> axes) {
  Axes all(axes);
  llvm::append_range(all, axesOf(input));
  Type type = tileOf(all, elementTypeOf(input));
  return type == input.getType() ? input : BroadcastOp::create(*this, type, input);
}

Value TileBuilder::reduce(Kind reduction, Value input, ArrayRef<Axis> axes) {
  if (axes.empty())
    return input;
  Axes kept(axesOf(input));
  llvm::erase_if(kept, [&](Axis axis) { return llvm::is_contained(axes, axis); });
  if (Expr value = constantOf(input)) {
    Value scalar = constant(value, elementTypeOf(input));
    if (reduction == Kind::Sum)
      return map(Kind::Mul, {scalar, convert(integer(elementCount(axes)), scalar.getType())});
    if (reduction != Kind::Prod)
      return scalar;
  }
  return ReduceOp::create(*this, tileOf(kept, elementTypeOf(input)), reduction, broadcast(input, axes));
}

SmallVector<Value> TileBuilder::shortcut(Value condition, ArrayRef<Value> values,
                                         function_ref<SmallVector<Value>()> otherwise) {
  if (Expr known = constantOf(condition))
    return *known.asInteger() ? SmallVector<Value>(values) : otherwise();

  Region region;
  SmallVector<Value> results;
  {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&region.emplaceBlock());
    results = otherwise();
    for (auto [result, value] : llvm::zip_equal(results, values))
      result = broadcast(result, axesOf(value));
    YieldOp::create(*this, results);
  }
  SmallVector<Value> given;
  for (auto [result, value] : llvm::zip_equal(results, values))
    given.push_back(broadcast(value, axesOf(result)));
  auto op = ShortcutOp::create(*this, ValueRange(given).getTypes(), condition, given);
  op.getRegion().takeBody(region);
  return op.getResults();
}

void replaceResult(Operation *op, Value value) {
  op->getResult(0).replaceAllUsesWith(TileBuilder(op).broadcast(value, axesOf(op->getResult(0))));
  op->erase();
}

} // namespace nautilus::tiling

// Element-wise operations.
#include "Lowering.h"

#include "nautilus/Target/Elementwise.h"

#include <numbers>

using namespace mlir;

namespace nautilus {

void GpuLowering::lower(arith::ConstantOp constant) {
  TypedAttr value = constant.getValue();
  Type type = registerTypeOf(*elementOf(value.getType()), b.getContext());
  if (auto real = dyn_cast<FloatAttr>(value); real && type != real.getType())
    value = b.getIntegerAttr(type, real.getValue().bitcastToAPInt());
  values[constant] = {arith::ConstantOp::create(b, value)};
}

void GpuLowering::lower(tile::SizeOp size) { values[size] = {sizeOf(size.getSize())}; }

Value GpuLowering::positionOfThread(tile::Axis axis) {
  Value position = b.int32(0);
  int64_t weight = 1;
  for (simt::Digit digit : layouts.digitsOf(axis)) {
    if (!digit.inRegisters())
      position = b.add(position, b.multiply(b.digit(thread, digit.threadStride, digit.extent), weight));
    weight *= digit.extent;
  }
  return position;
}

void GpuLowering::lower(tile::IotaOp iota) {
  tile::Axis axis = tile::axesOf(iota).front();
  Value first = positionOfThread(axis);
  Registers positions;
  for (int64_t index : llvm::seq(layouts.registersOf(axis)))
    positions.push_back(b.resize(b.add(first, layouts.positionOfRegister(axis, index)), b.getI64Type()));
  values[iota] = positions;
}

void GpuLowering::lower(tile::BroadcastOp broadcast) {
  Registers repeated = spread(broadcast.getInput(), tile::axesOf(broadcast));
  values[broadcast] = repeated;
}

/// The special-function unit's results are good to two units in the last place; the rest is expanded.
Value GpuLowering::function(Kind kind, ValueRange inputs) {
  Type type = inputs.back().getType();
  if (!type.isF32())
    return emitFunction(b, kind, inputs);
  if (kind == Kind::Exp) {
    Value scale = arith::ConstantOp::create(b, b.getF32FloatAttr(std::numbers::log2e_v<float>));
    return function(Kind::Exp2, function(Kind::Mul, {inputs[0], scale}));
  }
  // Its tanh is much coarser.
  Value result =
      kind != Kind::Tanh || precisionOf(program) == Precision::Fast ? b.approximate(kind, inputs) : Value();
  return result ? result : emitFunction(b, kind, inputs);
}

void GpuLowering::lower(tile::MapOp map) {
  Kind kind = map.getFunction();
  auto isWide = [](Value value) { return tile::elementTypeOf(value).isInteger(64); };
  auto fits = [&](Value value) { return !isWide(value) || facts.of(value).fits32Bits(); };
  bool isNarrow = llvm::all_of(map.getInputs(), fits) && fits(map);
  bool isUnsigned = (kind == Kind::FloorDiv || kind == Kind::Mod) && isWide(map) &&
                    facts.of(map.getInputs()[0]).least >= 0 && facts.of(map.getInputs()[1]).least > 0;
  SmallVector<Registers> inputs;
  for (Value input : map.getInputs())
    inputs.push_back(spread(input, tile::axesOf(map)));

  Registers results;
  for (size_t index : llvm::seq(inputs.front().size())) {
    auto operands = llvm::map_to_vector(inputs, [&](const Registers &input) {
      return isNarrow && isWide(input[index]) ? b.resize(input[index], b.getI32Type()) : input[index];
    });
    Value result = !isUnsigned         ? function(kind, operands)
                   : kind == Kind::Mod ? Value(arith::RemUIOp::create(b, operands[0], operands[1]))
                                       : Value(arith::DivUIOp::create(b, operands[0], operands[1]));
    results.push_back(isWide(map) ? b.resize(result, b.getI64Type()) : result);
  }
  values[map] = results;
}

Value GpuLowering::convert(Value input, Element from, Element to) {
  auto isHalf = [](Element element) { return element == Element::F16 || element == Element::BF16; };
  if (from == to)
    return input;
  if (from == Element::F32 && isHalf(to))
    return arith::TruncFOp::create(b, typeOf(to, b.getContext()), input);
  if (isHalf(from) && to == Element::F32)
    return arith::ExtFOp::create(b, b.getF32Type(), input);
  if (isHalf(from) && isHalf(to))
    return convert(convert(input, from, Element::F32), Element::F32, to);
  return emitCast(b, input, from, to);
}

void GpuLowering::lower(tile::CastOp cast) {
  Element from = *elementOf(tile::elementTypeOf(cast.getInput())), to = *elementOf(tile::elementTypeOf(cast));
  bool isNarrow = from == Element::I64 && isReal(to) && facts.of(cast.getInput()).fits32Bits();
  Registers results = llvm::map_to_vector(values.at(cast.getInput()), [&](Value input) {
    return isNarrow ? convert(b.resize(input, b.getI32Type()), Element::I32, to) : convert(input, from, to);
  });
  values[cast] = results;
}

} // namespace nautilus

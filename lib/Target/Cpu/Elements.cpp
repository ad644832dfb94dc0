// The value of a tile at one point, or at one vector of points.
#include "Emitter.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Target/Elementwise.h"

using namespace mlir;

namespace nautilus::cpu {

static Value callIntrinsic(Code &code, StringRef name, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(code, operands[0].getType(), code.getStringAttr(name), operands)
      .getResult(0);
}

/// 2^r for r in [0, 1], within 3 units of the last place of an f32. scripts/fit_polynomials.py gives it.
static Number powerOfFraction(Number r) {
  return polynomial(r, {1, 0.6931513132, 0.24016444, 0.05579993808, 0.009017005219, 0.001867139005});
}

/// AVX-512 has one instruction for x - floor(x), and one for y * 2^floor(x) with all its special cases.
static Number scalingExp2(Code &code, Number x) {
  constexpr int kFloorQuietly = 9, kCurrentRounding = 4;
  Value all = code.index(-1).resize(16), rounding = code.index(kCurrentRounding).resize(32);
  Value fraction = callIntrinsic(code, "llvm.x86.avx512.mask.reduce.ps.512",
                                 {x, code.index(kFloorQuietly).resize(32), x, all, rounding});
  return code.of(callIntrinsic(code, "llvm.x86.avx512.mask.scalef.ps.512",
                               {powerOfFraction(code.of(fraction)), x, x, all, rounding}));
}

/// Gives 0 in place of subnormals.
static Number flushingExp2(Number x) {
  x = atMost(atLeast(x, -127), 128);
  Number whole = floor(x);
  return powerOfFraction(x - whole) * ((whole + (0x1.8p23 + 127)).bits() << 23).as(x.element());
}

Value Emitter::apply(Kind function, Values inputs, bool mayFlush) {
  if (llvm::any_of(inputs, Code::isVector))
    for (Value &input : inputs)
      input = code.splat(input);
  Number a = code.of(inputs.front()), b = code.of(inputs.back());
  // Two instructions on x86, where LLVM's own takes six to order the zeros as well.
  if ((function == Kind::Min || function == Kind::Max) && a.isReal() &&
      StringRef(plan.cpu.triple).starts_with("x86"))
    return select(a.isNan(), a, select(function == Kind::Min ? a < b : a > b, a, b));
  if (function == Kind::Exp2 && a.element().isF32() && precisionOf(program) != Precision::Strict) {
    if (Code::isVector(a) && plan.lanes == 16 && StringRef(plan.cpu.features).contains("+avx512dq"))
      return mayFlush ? select(a < -126, 0, scalingExp2(code, a)) : scalingExp2(code, a);
    if (mayFlush)
      return flushingExp2(a);
  }
  return emitFunction(code, function, inputs);
}

Value Emitter::convert(Value input, Element from, Element to) {
  Value result = emitCast(code, code.of(input).as(registerTypeOf(from, code.getContext())), from, to);
  return code.of(result).as(code.carrierOf(to));
}

Number Emitter::coordinate(AxisName axis, const Point &point, const Scope &scope) {
  Number first = code.of(point.at(axis).base) + point.at(axis).offset;
  return axis == scope.vectorAxis ? code.ramp(first) : first;
}

/// Subnormal factors slow some processors' products a hundredfold.
static bool isFactor(Value tile) {
  return llvm::any_of(tile.getUses(), [](OpOperand &use) {
    return isa<tile::DotOp>(use.getOwner()) && use.getOperandNumber() < 2;
  });
}

Value Emitter::compute(Operation *op, const Point &point, Scope &scope) {
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    TypedAttr value = constant.getValue();
    if (Type carrier = code.carrierOf(elementOfValue(result)); carrier != value.getType())
      value = IntegerAttr::get(carrier, cast<FloatAttr>(value).getValue().bitcastToAPInt());
    return arith::ConstantOp::create(code, value);
  }
  if (auto size = dyn_cast<tile::SizeOp>(op))
    return sizeOf(size.getSize());
  if (isa<tile::IotaOp>(op))
    return convert(coordinate(tile::axesOf(result)[0].name, point, scope), Element::I64,
                   elementOfValue(result));
  if (auto load = dyn_cast<tile::LoadOp>(op))
    return gather(load, point, scope);

  Values inputs;
  for (Value operand : op->getOperands())
    inputs.push_back(elementAt(operand, point, scope));
  if (auto map = dyn_cast<tile::MapOp>(op))
    return apply(map.getFunction(), inputs, isFactor(result));
  if (isa<tile::CastOp>(op))
    return convert(inputs[0], elementOfValue(op->getOperand(0)), elementOfValue(result));
  assert(isa<tile::BroadcastOp>(op));
  return hasAxis(result, scope.vectorAxis) ? code.splat(inputs[0]) : inputs[0];
}

Value Emitter::elementAt(Value tile, const Point &point, Scope &scope) {
  if (!isTile(tile))
    return scalars.at(tile);
  SmallVector<int64_t, 4> offsets;
  for (Axis axis : tile::axesOf(tile))
    offsets.push_back(point.at(axis.name).offset);
  Value &known = scope.known[{tile.getAsOpaquePointer(), offsets}];
  if (known)
    return known;
  if (plan.isFused(tile))
    return known = compute(tile.getDefiningOp(), point, scope);
  Memory memory = memories.at(tile);
  for (const Placement &place : plan.copiesOf(tile))
    if (place.unit == scope.vectorAxis)
      memory = memoryAt(place, tile.getType());
  bool vector = hasAxis(tile, scope.vectorAxis);
  assert(!vector || memory.unit == scope.vectorAxis);
  return known = code.load(addressOf(memory, point), memory.element, vector);
}

Memory Emitter::memoryAt(const Placement &place, Type type) {
  Memory memory{entry.advance(scratch, Element::I8, entry.index(place.offset)),
                *elementOf(tile::elementTypeOf(type)),
                Axes(tile::axesOf(type)),
                {},
                place.unit,
                place.panel,
                place.panelStride};
  for (int64_t stride : place.strides)
    memory.strides.push_back(entry.index(stride));
  return memory;
}

Value Emitter::addressOf(const Memory &memory, const Point &point) {
  // The two parts stay apart, so that the points of a block share the first.
  Number moving = code.index(0), fixed = code.index(0);
  for (auto [axis, stride] : llvm::zip_equal(memory.axes, memory.strides)) {
    Position position = point.at(axis.name);
    Number base = code.of(position.base), offset = code.index(position.offset);
    bool inPanels = memory.panel && axis.name == memory.unit;
    if (inPanels && !llvm::isPowerOf2_64(position.step))
      base = base + std::exchange(offset, code.index(0));
    auto distance = [&, stride = stride](Number along) {
      if (!inPanels)
        return along * code.of(stride);
      return (along >> llvm::Log2_64(memory.panel)) * memory.panelStride + (along & (memory.panel - 1));
    };
    moving = moving + distance(base);
    fixed = fixed + distance(offset);
  }
  return code.advance(code.advance(memory.pointer, memory.element, moving), memory.element, fixed);
}

} // namespace nautilus::cpu

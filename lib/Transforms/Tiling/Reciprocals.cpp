// tile-reciprocals: many quotients by one divisor become products with its reciprocal.
#include "TileBuilder.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Transforms/Tiling.h"

using namespace mlir;

namespace nautilus {

using namespace tiling;

static bool isConstantWithin(Value value, double limit) {
  Expr constant = constantOf(value);
  return constant && std::abs(*constant.asReal()) <= limit && std::abs(*constant.asReal()) >= 1 / limit;
}

/// Whether a division is left for each value of the divisor.
static bool invert(tile::MapOp quotient) {
  Value dividend = quotient.getInputs()[0], divisor = quotient.getInputs()[1];
  bool isConstant = static_cast<bool>(constantOf(divisor));
  if (isConstant ? !isConstantWithin(divisor, 0x1p100) : !hasAxisBeyond(dividend, divisor))
    return false;
  TileBuilder builder(quotient);
  Value reciprocal = builder.map(Kind::Div, {builder.real(1, divisor), divisor});
  replaceResult(quotient, builder.map(Kind::Mul, {dividend, reciprocal}));
  return !isConstant;
}

/// f(x * c * r) becomes f(x * (c * r)), for a moderate constant c and an r with fewer axes than x. Only under
/// a smooth function is it certain that nothing compares the product with another copy of itself.
static void joinScales(tile::MapOp function) {
  tile::MapOp outer = mapOf(function.getInputs()[0], Kind::Mul);
  if (!outer || !llvm::is_contained({Kind::Tanh, Kind::Erf, Kind::Sin, Kind::Cos}, function.getFunction()))
    return;
  tile::MapOp inner = mapOf(outer.getInputs()[0], Kind::Mul);
  if (!inner)
    return;
  Value x = inner.getInputs()[0], a = inner.getInputs()[1], b = outer.getInputs()[1];
  if (!hasAxisBeyond(x, a) || !hasAxisBeyond(x, b) ||
      (!isConstantWithin(a, 0x1p20) && !isConstantWithin(b, 0x1p20)))
    return;
  TileBuilder builder(function);
  function->setOperand(0, builder.map(Kind::Mul, {x, builder.map(Kind::Mul, {a, b})}));
}

LogicalResult invertDivisors(ProgramOp program) {
  for (tile::KernelOp kernel : program.getOps<tile::KernelOp>()) {
    bool inverted = false;
    kernel.walk([&](tile::MapOp map) {
      if (map.getFunction() == Kind::Div)
        inverted |= invert(map);
      else
        joinScales(map);
    });
    if (inverted)
      explain(kernel) << "quotients that share a divisor become products with its reciprocal";
  }
  return success();
}

} // namespace nautilus

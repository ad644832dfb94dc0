// tile-exp2: exponentials become base 2, which is what hardware has, and take in their arguments' scales.
#include "TileBuilder.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Transforms/Tiling.h"

#include <numbers>

using namespace mlir;

namespace nautilus {

using namespace tiling;

/// Up to this, the rounding of `reference * scale` changes an exponential by about one part in a million.
static constexpr double kModerateExponent = 64;

/// Takes constant factors off `value`, and returns their product.
static double takeScale(Value &value) {
  double scale = 1;
  while (tile::MapOp product = mapOf(value, Kind::Mul)) {
    bool constantFirst = static_cast<bool>(constantOf(product.getInputs()[0]));
    Expr constant = constantOf(product.getInputs()[!constantFirst]);
    double joined = constant ? scale * *constant.asReal() : 0;
    if (!(std::abs(joined) > 0x1p-40 && std::abs(joined) < 0x1p40))
      break;
    scale = joined;
    value = product.getInputs()[constantFirst];
  }
  return scale;
}

/// (points - reference) * scale, with one fma for each point. A large reference is subtracted first, or its
/// rounding error would be all that is left of the difference.
static Value scaleDifference(TileBuilder &builder, Value points, Value reference, double scale) {
  Value offset = builder.map(Kind::Mul, {reference, builder.real(-scale, points)});
  Value zero = builder.real(0, points), limit = builder.real(kModerateExponent, points);
  Value isModerate = builder.map(Kind::Less, {builder.map(Kind::Abs, offset), limit});
  SmallVector<Value> parts = builder.shortcut(isModerate, {points, offset}, [&] {
    return SmallVector<Value>{builder.map(Kind::Sub, {points, reference}), zero};
  });
  return builder.map(Kind::Fma, {parts[0], builder.real(scale, points), parts[1]});
}

/// Whether an fma took the subtraction in.
static bool rewrite(tile::MapOp exponential, bool mayFuse) {
  Value argument = exponential.getInputs()[0];
  double scale = takeScale(argument) * (exponential.getFunction() == Kind::Exp ? std::numbers::log2e : 1);
  TileBuilder builder(exponential);
  Value exponent;
  tile::MapOp difference = mapOf(argument, Kind::Sub);
  if (mayFuse && difference && argument.hasOneUse() && scale != 1) {
    Value a = difference.getInputs()[0], b = difference.getInputs()[1];
    if (hasAxisBeyond(a, b) != hasAxisBeyond(b, a))
      exponent = hasAxisBeyond(a, b) ? scaleDifference(builder, a, b, scale)
                                     : scaleDifference(builder, b, a, -scale);
  }
  bool fused = static_cast<bool>(exponent);
  if (!fused)
    exponent = builder.map(Kind::Mul, {argument, builder.real(scale, argument)});
  replaceResult(exponential, builder.map(Kind::Exp2, exponent));
  return fused;
}

LogicalResult useExp2(ProgramOp program) {
  for (tile::KernelOp kernel : program.getOps<tile::KernelOp>()) {
    // Without a matrix product memory is the limit, and the shortcut's test would buy nothing.
    bool hasDot = kernel.walk([](tile::DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
    bool fused = false;
    kernel.walk([&](tile::MapOp map) {
      if ((map.getFunction() == Kind::Exp || map.getFunction() == Kind::Exp2) &&
          tile::elementTypeOf(map.getType()).isF32() && !isa<tile::ShortcutOp>(map->getParentOp()))
        fused |= rewrite(map, hasDot);
    });
    if (fused)
      explain(kernel)
          << "an exponential of a difference takes one fma and one exp2, unless its reference is large";
  }
  return success();
}

} // namespace nautilus

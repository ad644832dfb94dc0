// tile-skip-repairs: a loop's accumulator is not multiplied by an exponential that is 1.
#include "TileBuilder.h"

#include "nautilus/Transforms/Tiling.h"

using namespace mlir;

namespace nautilus {

using namespace tiling;

static void skipRepair(tile::DotOp dot) {
  tile::MapOp product = mapOf(dot.getAccumulator(), Kind::Mul);
  if (!product)
    return;
  Value old = product.getInputs()[0], factor = product.getInputs()[1];
  if (!isa<BlockArgument>(old))
    std::swap(old, factor);
  if (!isa<BlockArgument>(old) || !hasAxisBeyond(old, factor) || hasAxisBeyond(factor, old) ||
      (!mapOf(factor, Kind::Exp2) && !mapOf(factor, Kind::Exp)))
    return;
  TileBuilder builder(product);
  Value isOne = builder.map(Kind::Equal, {factor, builder.real(1, factor)});
  auto repaired = [&] { return SmallVector<Value>{builder.map(Kind::Mul, {old, factor})}; };
  replaceResult(product, builder.shortcut(isOne, old, repaired).front());
}

LogicalResult skipRepairs(ProgramOp program) {
  program.walk(skipRepair);
  return success();
}

} // namespace nautilus

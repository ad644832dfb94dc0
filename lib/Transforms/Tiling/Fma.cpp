// tile-fma: a product that only one sum reads is fused with it.
#include "TileBuilder.h"

#include "nautilus/Transforms/Tiling.h"

using namespace mlir;

namespace nautilus {

using namespace tiling;

/// Whether a reader could tell an exact 0 from a product's rounding error, which an fma leaves behind:
/// exp(s * c - max(s * c)) may overflow, and sqrt(a * a - b * b) be NaN.
static bool needsCancellation(Value value, int depth = 0) {
  return depth > 6 || llvm::any_of(value.getUsers(), [&](Operation *user) {
           if (auto cast = dyn_cast<tile::CastOp>(user))
             return !holdsReals(cast) || needsCancellation(cast, depth + 1);
           auto map = dyn_cast<tile::MapOp>(user);
           if (!map)
             return false;
           using enum Kind;
           switch (map.getFunction()) {
           case Mul:
             return llvm::any_of(
                        map.getInputs(),
                        [&](Value other) { return constantOf(other) || hasAxisBeyond(value, other); }) &&
                    needsCancellation(map, depth + 1);
           case Div:
           case Neg:
           case Abs:
           case Where:
             return needsCancellation(map, depth + 1);
           default:
             return !llvm::is_contained({Add, Sub, Fma, Min, Max, Tanh, Erf, Sin, Cos}, map.getFunction());
           }
         });
}

static void contract(tile::MapOp sum) {
  bool subtracts = sum.getFunction() == Kind::Sub;
  if ((!subtracts && sum.getFunction() != Kind::Add) || !holdsReals(sum) || needsCancellation(sum))
    return;
  for (size_t side : {0, 1}) {
    tile::MapOp product = mapOf(sum.getInputs()[side], Kind::Mul);
    if (!product || !product->hasOneUse() || product->getBlock() != sum->getBlock() ||
        hasAxisBeyond(sum, product))
      continue;
    Value a = product.getInputs()[0], b = product.getInputs()[1], addend = sum.getInputs()[1 - side];
    // A carried value, or else the larger factor, comes first.
    if (!isa<BlockArgument>(a) && (isa<BlockArgument>(b) || hasAxisBeyond(b, a)))
      std::swap(a, b);
    TileBuilder builder(sum);
    if (subtracts) {
      Value &negated = side == 0 ? addend : b;
      negated = builder.map(Kind::Neg, negated);
    }
    replaceResult(sum, builder.map(Kind::Fma, {a, b, addend}));
    product.erase();
    return;
  }
}

LogicalResult useFma(ProgramOp program) {
  program.walk(contract);
  return success();
}

} // namespace nautilus

// tile-fma: a product that only one sum reads is fused with it.
//
// An fma keeps the product's rounding error. That is harmless unless the result must cancel exactly:
//
//   1. against the same product, rounded: exp(s * c - max(s * c)) may overflow, sqrt(a * a - b * b) be NaN;
//   2. against a copy of the sum that another pass over the data computes, and that may not be fused.
#include "TileBuilder.h"

#include "nautilus/Transforms/Tiling.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace nautilus {
namespace {

using namespace tiling;

/// Whether an error in the last place of an operand can change the result beyond recognition.
bool magnifies(Operation *op) {
  using enum Kind;
  if (auto cast = dyn_cast<tile::CastOp>(op))
    return !holdsReals(cast);
  auto map = dyn_cast<tile::MapOp>(op);
  return map && !llvm::is_contained({Add, Sub, Mul, Div, Fma, Neg, Abs, Where, Min, Max, Tanh, Erf, Sin, Cos},
                                    map.getFunction());
}

/// Whether the result is its large operand, up to a scale, a sign or a mask.
bool onlyScales(Operation *op, Value operand) {
  auto map = dyn_cast<tile::MapOp>(op);
  if (map && map.getFunction() == Kind::Mul)
    return llvm::any_of(map.getInputs(),
                        [&](Value other) { return constantOf(other) || hasAxisBeyond(operand, other); });
  return map ? llvm::is_contained({Kind::Div, Kind::Neg, Kind::Abs, Kind::Where}, map.getFunction())
             : isa<tile::CastOp>(op);
}

bool takesExtreme(Operation *op) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    return reduce.getReduction() == Kind::MaxOf || reduce.getReduction() == Kind::MinOf;
  auto map = dyn_cast<tile::MapOp>(op);
  return map && (map.getFunction() == Kind::Max || map.getFunction() == Kind::Min) &&
         llvm::any_of(map.getInputs(), llvm::IsaPred<BlockArgument>);
}

class Contraction {
public:
  explicit Contraction(tile::KernelOp kernel) {
    kernel.walk([&](Operation *op) {
      bool takesDot = op->walk([](tile::DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
      if (takesDot ||
          llvm::any_of(op->getOperands(), [&](Value v) { return fromDot.contains(v.getDefiningOp()); }))
        fromDot.insert(op);
    });
    kernel.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) {
      if (op->getNumResults() == 0)
        return;
      for (OpOperand &use : op->getUses())
        noteUse(op, use);
    });
  }

  void contract(tile::MapOp sum) {
    bool subtracts = sum.getFunction() == Kind::Sub;
    // A matrix product's last bits depend on its tiling, so nothing relies on a copy of what follows from it.
    if ((!subtracts && sum.getFunction() != Kind::Add) || !holdsReals(sum) || mustCancel.contains(sum) ||
        (mustRepeat.contains(sum) && !fromDot.contains(sum)))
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
      // The old operations stay for the clean-up, as the sets hold their addresses.
      sum.replaceAllUsesWith(builder.broadcast(builder.map(Kind::Fma, {a, b, addend}), tile::axesOf(sum)));
      return;
    }
  }

private:
  void noteUse(Operation *source, OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tile::YieldOp>(user))
      user = user->getParentOp();
    if (magnifies(user) || (onlyScales(user, use.get()) && mustCancel.contains(user)))
      mustCancel.insert(source);
    if (magnifies(user) || takesExtreme(user) ||
        (isa<tile::MapOp, tile::CastOp, tile::ShortcutOp>(user) && mustRepeat.contains(user)))
      mustRepeat.insert(source);
  }

  /// Operations that cases 1 and 2 apply to, and those that follow from a matrix product.
  DenseSet<Operation *> mustCancel, mustRepeat, fromDot;
};

} // namespace

LogicalResult useFma(ProgramOp program) {
  for (tile::KernelOp kernel : program.getOps<tile::KernelOp>()) {
    Contraction contraction(kernel);
    kernel.walk([&](tile::MapOp map) { contraction.contract(map); });
  }
  return success();
}

} // namespace nautilus

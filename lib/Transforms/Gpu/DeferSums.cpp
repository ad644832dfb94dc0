// A running sum `l = l * factor + sum(x)` is linear in x, so each thread may carry the part that it holds,
// and the threads add up once, after the loop.
#include "Support.h"

#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

/// Whether `value` is `carried` times factors that do not depend on it, and used for nothing else.
static bool isScaled(Value value, Value carried) {
  if (!value.hasOneUse())
    return false;
  auto map = value.getDefiningOp<tile::MapOp>();
  return value == carried ||
         (map && map.getFunction() == Kind::Mul &&
          llvm::any_of(map.getInputs(), [&](Value input) { return isScaled(input, carried); }));
}

/// The reduction whose result the update adds to the scaled state.
static tile::ReduceOp addedSum(Value update, Value carried) {
  auto map = update.getDefiningOp<tile::MapOp>();
  if (!map || !update.hasOneUse() || (map.getFunction() != Kind::Add && map.getFunction() != Kind::Fma))
    return {};
  Value term = map.getInputs().back();
  ValueRange rest = map.getInputs().drop_back();
  if (map.getFunction() == Kind::Add && isScaled(term, carried))
    std::tie(term, rest) = std::pair(rest.front(), map.getInputs().take_back());
  auto sum = term.getDefiningOp<tile::ReduceOp>();
  if (!sum || sum.getReduction() != Kind::Sum || !term.hasOneUse() || term.getType() != update.getType() ||
      !isa<tile::TileType>(sum.getInput().getType()) ||
      llvm::none_of(rest, [&](Value input) { return isScaled(input, carried); }))
    return {};
  return sum;
}

static void defer(scf::ForOp loop) {
  for (auto [initial, carried, update, result] :
       llvm::zip(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getResults())) {
    tile::ReduceOp sum = isZero(initial) ? addedSum(update, carried) : tile::ReduceOp();
    if (!sum)
      continue;
    ImplicitLocOpBuilder builder(sum.getLoc(), sum);
    Value terms = sum.getInput();
    sum.replaceAllUsesWith(simt::PartialOp::create(builder, sum.getType(), Kind::Sum, terms).getResult());
    sum.erase();
    builder.setInsertionPointAfter(loop);
    auto finish = simt::FinishOp::create(builder, result.getType(), Kind::Sum, result, terms.getType());
    result.replaceAllUsesExcept(finish, finish);
  }
}

LogicalResult deferSums(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr) {
    kernel.walk(defer);
    return success();
  });
}

} // namespace nautilus

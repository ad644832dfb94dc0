// A lazy repair reads its running maximum only to see whether that has outgrown the reference:
//
//     m' = max(m, max_of x)      r' = where(m' - r <= limit, r, m')
//
// Each thread can test the part of m' that it holds. If all of a warp pass, r' is r, and r is finite. So the
// threads need not combine their parts, and what follows from r' and r alone, such as the repair, is known.
#include "Support.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {
namespace {

using tile::MapOp;

MapOp mapOf(Operation *op, Kind function) {
  auto map = dyn_cast_or_null<MapOp>(op);
  return map && map.getFunction() == function ? map : MapOp();
}

MapOp onlyReader(MapOp map, Kind function) {
  return map && map->hasOneUse() ? mapOf(*map->user_begin(), function) : MapOp();
}

std::optional<double> realOf(Value value) {
  FloatAttr real;
  return matchPattern(value, m_Constant(&real)) ? std::optional(real.getValueAsDouble()) : std::nullopt;
}

class Extreme {
public:
  Extreme(scf::ForOp loop, BlockArgument carried) : loop(loop), carried(carried), b(loop.getLoc(), loop) {}

  bool match() {
    if (!carried.hasOneUse() || !(update = dyn_cast<MapOp>(*carried.user_begin())) ||
        loop.getTiedLoopYieldedValue(carried)->get() != update || !update.getResult().hasNUses(3))
      return false;
    bool isMaximum = update.getFunction() == Kind::Max;
    reduce = update.getInputs().back().getDefiningOp<tile::ReduceOp>();
    if (!reduce || !reduce->hasOneUse() || reduce.getType() != update.getType() ||
        reduce.getReduction() != (isMaximum ? Kind::MaxOf : Kind::MinOf) ||
        (!isMaximum && update.getFunction() != Kind::Min))
      return false;
    for (Operation *user : update->getUsers())
      growth = growth ? growth : mapOf(user, Kind::Sub);
    stays = onlyReader(growth, Kind::LessEqual);
    choice = onlyReader(stays, Kind::Where);
    if (!choice || growth.getInputs()[!isMaximum] != update || !realOf(stays.getInputs()[1]) ||
        !std::isfinite(*realOf(stays.getInputs()[1])))
      return false;
    // The reference must be carried with the extreme, or it could be infinite while the test passes.
    reference = dyn_cast<BlockArgument>(growth.getInputs()[isMaximum]);
    return reference && reference.getOwner() == loop.getBody() && reference != loop.getInductionVar() &&
           choice.getInputs() == ValueRange{stays, reference, update} &&
           loop.getTiedLoopYieldedValue(reference)->get() == choice && startsAtIdentity(isMaximum) &&
           liesInOneWarp();
  }

  void defer(bool takesAccumulators) {
    known[choice] = reference;
    SmallVector<Operation *> moved = {choice};
    for (Operation &op : llvm::make_range(std::next(choice->getIterator()), loop.getBody()->end()))
      if (needsOnlyWhatIsKnown(&op) && (takesAccumulators || isa<MapOp>(op)))
        if (Value value = fold(&op)) {
          known[op.getResult(0)] = value;
          moved.push_back(&op);
        }

    Kind kind = reduce.getReduction();
    Type whole = reduce.getInput().getType();
    b.setInsertionPoint(reduce);
    reduce.replaceAllUsesWith(
        simt::PartialOp::create(b, reduce.getType(), kind, reduce.getInput()).getResult());
    reduce.erase();
    b.setInsertionPointAfter(loop);
    Value result = loop.getTiedLoopResult(carried);
    auto last = simt::FinishOp::create(b, result.getType(), kind, result, whole);
    result.replaceAllUsesExcept(last, last);

    SmallVector<Value> wanted;
    for (Operation *op : moved)
      if (llvm::any_of(op->getUsers(), [&](Operation *user) {
            return !llvm::is_contained(moved, loop.getBody()->findAncestorOpInBlock(*user));
          }))
        wanted.push_back(op->getResult(0));
    b.setInsertionPoint(choice);
    auto shortcut =
        tile::ShortcutOp::create(b, ValueRange(wanted).getTypes(), stays,
                                 llvm::map_to_vector(wanted, [&](Value value) { return known[value]; }));
    Block *rarely = b.createBlock(&shortcut.getRegion());
    IRMapping combined;
    combined.map(update.getResult(), simt::FinishOp::create(b, update.getType(), kind, update, whole));
    b.clone(*growth, combined);
    b.clone(*stays, combined);
    choice->setOperands({combined.lookup(stays.getResult()), reference, combined.lookup(update.getResult())});
    for (Operation *op : moved)
      op->moveBefore(rarely, rarely->end());
    tile::YieldOp::create(b, wanted);
    for (auto [value, outside] : llvm::zip_equal(wanted, shortcut.getResults()))
      value.replaceUsesWithIf(outside, [&](OpOperand &use) { return !shortcut->isAncestor(use.getOwner()); });
  }

private:
  bool startsAtIdentity(bool isMaximum) {
    auto first = loop.getTiedLoopInit(reference)->get().getDefiningOp<tile::BroadcastOp>();
    return first && realOf(first.getInput()) == (isMaximum ? -INFINITY : INFINITY);
  }

  /// Each warp takes the shortcut for itself.
  bool liesInOneWarp() {
    auto kernel = loop->getParentOfType<tile::KernelOp>();
    int64_t lanes = deviceOf(kernel->getParentOfType<ProgramOp>()).gpu->warpLanes;
    tile::Axes reduced = axesWithout(tile::axesOf(reduce.getInput()), tile::axesOf(reduce));
    return llvm::all_of(Layouts(kernel).threadDigitsOf(reduced),
                        [&](simt::Digit digit) { return digit.threadStride * digit.extent <= lanes; });
  }

  bool needsOnlyWhatIsKnown(Operation *op) const {
    SetVector<Value> inputs = inputsOf(op);
    return op->getNumResults() == 1 &&
           llvm::any_of(inputs, [&](Value input) { return known.contains(input); }) &&
           llvm::all_of(inputs, [&](Value input) {
             return known.contains(input) || isa<BlockArgument>(input) || loop.isDefinedOutsideOfLoop(input);
           });
  }

  /// The operation's value when the reference stays; null unless that takes no work.
  Value fold(Operation *op) {
    auto inputs =
        llvm::map_to_vector(op->getOperands(), [&](Value input) { return known.lookup_or(input, input); });
    auto real = [&](double value) -> Value {
      return arith::ConstantOp::create(b, b.getFloatAttr(tile::elementTypeOf(reference), value));
    };
    auto truth = [&](bool value) -> Value { return arith::ConstantOp::create(b, b.getBoolAttr(value)); };
    if (isa<tile::ShortcutOp>(op))
      return matchPattern(inputs[0], m_One()) ? inputs[1] : Value();
    auto map = dyn_cast<MapOp>(op);
    if (!map)
      return {};
    std::optional<double> first = realOf(inputs.front()), last = realOf(inputs.back());
    switch (map.getFunction()) {
    case Kind::Equal:
      if (first && last)
        return truth(first == last);
      return inputs[0] == reference && last && std::isinf(*last) ? truth(false) : Value();
    case Kind::Where:
      return matchPattern(inputs[0], m_Zero()) ? inputs[2] : Value();
    case Kind::Sub:
      return inputs[0] == reference && inputs[1] == reference ? real(0) : Value();
    case Kind::Mul:
      return first == 0.0 && last && std::isfinite(*last) ? real(0) : Value();
    case Kind::Exp:
    case Kind::Exp2:
      return first == 0.0 ? real(1) : Value();
    default:
      return {};
    }
  }

  mutable scf::ForOp loop;
  BlockArgument carried, reference;
  ImplicitLocOpBuilder b;
  tile::ReduceOp reduce;
  MapOp update, growth, stays, choice;
  DenseMap<Value, Value> known;
};

} // namespace

LogicalResult deferExtremes(ProgramOp program) {
  // A product that runs in the background owns its accumulator, whose repair must find a place of its own.
  bool takesAccumulators = !deviceOf(program).gpu->groupProducts;
  return forEachKernel(program, [&](tile::KernelOp kernel, RolesAttr) {
    kernel.walk([&](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        if (Extreme extreme(loop, carried); extreme.match()) {
          extreme.defer(takesAccumulators);
          explain(kernel) << "threads combine a running extreme only on the trips that move its reference";
        }
    });
    eraseDeadOperations(kernel);
    return success();
  });
}

} // namespace nautilus

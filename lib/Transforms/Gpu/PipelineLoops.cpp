// Software pipelining. A product is *final* if its result only goes round the loop, as an accumulator.
//
// If all of a loop's products are final, they are left running from one trip into the next. Otherwise the
// final ones are put off by a trip, and issued right behind the next trip's first product, so that they run
// under the work that lies between:
//
//     a(0) w(0) | a(1) b(0) w(1) | a(2) b(1) w(2) | ... | b(n)        a, b: products    w: other work
#include "Support.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

static simt::WaitOp waitOf(simt::ProductOp product) { return cast<simt::WaitOp>(*product->user_begin()); }

/// What the loop carries this product's result in; null if it is not final.
static BlockArgument carrierOf(simt::ProductOp product, scf::ForOp loop) {
  Value result = waitOf(product).getResult(0);
  if (!result.hasOneUse() || *result.user_begin() != loop.getBody()->getTerminator())
    return {};
  return loop.getRegionIterArg(result.use_begin()->getOperandNumber());
}

static void leaveRunning(scf::ForOp loop, ArrayRef<simt::ProductOp> products) {
  IRRewriter rewriter(loop);
  Location loc = loop.getLoc();
  SmallVector<unsigned> running;
  for (simt::ProductOp product : products) {
    running.push_back(carrierOf(product, loop).getArgNumber() - 1);
    rewriter.replaceOp(waitOf(product), product);
  }
  SmallVector<Value> held, none;
  for (auto release : llvm::make_early_inc_range(loop.getOps<simt::ReleaseOp>())) {
    held.push_back(release.getSlot());
    none.push_back(simt::NoSlotOp::create(rewriter, loc, held.back().getType()));
    release.erase();
  }
  auto releasePrevious = [&](OpBuilder &builder, Location, ArrayRef<BlockArgument> previous) {
    simt::WaitOp::create(builder, loc, TypeRange(), products.size(), ValueRange());
    for (Value slot : previous)
      simt::ReleaseOp::create(builder, loc, slot);
    return held;
  };
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(rewriter, none, false, releasePrevious));

  rewriter.setInsertionPointAfter(loop);
  auto results =
      llvm::map_to_vector(running, [&](unsigned position) -> Value { return loop.getResult(position); });
  auto wait = simt::WaitOp::create(rewriter, loc, ValueRange(results).getTypes(), 0, results);
  for (auto [result, finished] : llvm::zip(results, wait.getResults()))
    result.replaceAllUsesExcept(finished, wait);
  for (Value slot : loop.getResults().take_back(held.size()))
    simt::ReleaseOp::create(rewriter, loc, slot);
}

namespace {

/// A loop cut in two stages, of which the late one runs a trip behind.
class Rotation {
public:
  Rotation(scf::ForOp loop, ArrayRef<simt::ProductOp> finals) : loop(loop), finals(finals) {}

  /// Fails if early work needs late work.
  LogicalResult divide() {
    for (simt::ProductOp product : finals) {
      late.insert(product);
      lateValues.insert(carrierOf(product, loop));
    }
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (late.contains(&op) ||
          llvm::any_of(inputsOf(&op), [&](Value input) { return lateValues.contains(input); })) {
        if (isa<simt::ProductOp>(op) && !late.contains(&op))
          return failure();
        late.insert(&op);
        lateValues.insert_range(op.getResults());
      }
    }
    for (auto [carried, next] : llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues()))
      if (lateValues.contains(carried) != lateValues.contains(next))
        return failure();
    for (auto get : loop.getOps<simt::GetOp>())
      divideUsesOfSlot(get);
    for (Operation &op : loop.getBody()->without_terminator()) {
      (late.contains(&op) ? lateOps : earlyOps).push_back(&op);
      for (Value input : late.contains(&op) ? inputsOf(&op) : SetVector<Value>())
        if (input.getParentBlock() == loop.getBody() && !lateValues.contains(input))
          crossing.insert(input);
    }
    return success();
  }

  void rewrite(bool stagger) {
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    Value begin = loop.getLowerBound(), end = loop.getUpperBound();
    Value runs = tile::MapOp::create(b, Kind::Less, ValueRange{begin, end});
    auto guard = scf::IfOp::create(b, loop.getResultTypes(), runs, /*withElseRegion=*/true);
    b.setInsertionPointToStart(guard.elseBlock());
    scf::YieldOp::create(b, loop.getInitArgs());

    b.setInsertionPointToStart(guard.thenBlock());
    IRMapping first = earlyMapping(begin, loop.getInitArgs());
    for (Operation *op : earlyOps)
      b.clone(*op, first);
    Value second = tile::MapOp::create(b, Kind::Add, ValueRange{begin, loop.getStep()});
    auto steady =
        scf::ForOp::create(b, second, end, loop.getStep(), nextCarried(first, loop.getInitArgs(), nullptr));

    b.setInsertionPointToStart(steady.getBody());
    IRMapping ahead = earlyMapping(steady.getInductionVar(), steady.getRegionIterArgs());
    IRMapping behind = lateMapping(steady.getRegionIterArgs());
    interleave(b, ahead, behind, stagger);
    scf::YieldOp::create(b, nextCarried(ahead, {}, &behind));

    b.setInsertionPointAfter(steady);
    IRMapping last = lateMapping(steady.getResults());
    for (Operation *op : lateOps)
      b.clone(*op, last);
    SmallVector<Value> results;
    for (auto [next, result] : llvm::zip(loop.getYieldedValues(), steady.getResults()))
      results.push_back(lateValues.contains(next) ? last.lookup(next) : result);
    scf::YieldOp::create(b, results);
    loop.replaceAllUsesWith(guard);
    loop.erase();
  }

private:
  /// A slot is taken with its first reader, and released with its last.
  void divideUsesOfSlot(simt::GetOp get) {
    bool readEarly = false, readLate = false;
    for (Operation *user : get->getUsers())
      if (isa<simt::ProductOp>(user))
        (late.contains(user) ? readLate : readEarly) = true;
    for (Operation *user : get->getUsers())
      if (readLate && isa<simt::ReleaseOp>(user))
        late.insert(user);
    if (!readEarly) {
      late.insert(get);
      lateValues.insert(get);
    }
  }

  IRMapping earlyMapping(Value trip, ValueRange carried) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), trip);
    mapping.map(loop.getRegionIterArgs(), carried);
    return mapping;
  }

  IRMapping lateMapping(ValueRange carried) {
    IRMapping mapping;
    mapping.map(loop.getRegionIterArgs(), carried);
    mapping.map(crossing, carried.take_back(crossing.size()));
    return mapping;
  }

  /// The loop's own values, then those that cross. Before any late work has run, it passes on `initial`.
  SmallVector<Value> nextCarried(const IRMapping &ahead, ValueRange initial, const IRMapping *behind) {
    SmallVector<Value> carried;
    for (auto [position, next] : llvm::enumerate(loop.getYieldedValues()))
      carried.push_back(!lateValues.contains(next) ? ahead.lookupOrDefault(next)
                        : behind                   ? behind->lookup(next)
                                                   : initial[position]);
    for (Value value : crossing)
      carried.push_back(ahead.lookup(value));
    return carried;
  }

  void interleave(ImplicitLocOpBuilder &b, IRMapping &ahead, IRMapping &behind, bool stagger) {
    auto emit = [&](ArrayRef<Operation *> ops, IRMapping &mapping, auto wanted) {
      for (Operation *op : llvm::make_filter_range(ops, wanted))
        b.clone(*op, mapping);
    };
    auto all = [](Operation *) { return true; };
    auto isIssue = llvm::IsaPred<simt::GetOp, simt::ProductOp>;
    auto isFinish = llvm::IsaPred<simt::WaitOp, simt::ReleaseOp>;
    // Fragments are made last: the registers of the ones before are in use until then.
    auto crossesAsFragments = [&](Operation *op) {
      return isa<simt::PackOp>(op) &&
             llvm::all_of(op->getUsers(), [&](Operation *user) { return late.contains(user); });
    };
    size_t head = llvm::find_if(earlyOps, llvm::IsaPred<simt::ProductOp>) - earlyOps.begin();
    ArrayRef<Operation *> early = earlyOps;

    emit(lateOps, behind, [&](Operation *op) { return !isIssue(op) && !isFinish(op); });
    emit(early.take_front(head), ahead, all);
    if (stagger)
      simt::TakeTurnOp::create(b);
    b.clone(*early[head], ahead);
    emit(lateOps, behind, isIssue);
    if (stagger)
      simt::PassTurnOp::create(b);
    cast<simt::WaitOp>(b.clone(*early[head + 1], ahead)).setPending(finals.size());
    emit(early.drop_front(head + 2), ahead, std::not_fn(crossesAsFragments));
    emit(lateOps, behind, isFinish);
    emit(early.drop_front(head + 2), ahead, crossesAsFragments);
  }

  scf::ForOp loop;
  ArrayRef<simt::ProductOp> finals;
  DenseSet<Operation *> late;
  DenseSet<Value> lateValues;
  SmallVector<Operation *> earlyOps, lateOps;
  SetVector<Value> crossing;
};

} // namespace

/// Returns what was done, or what stood in the way.
static std::string pipeline(scf::ForOp loop, RolesAttr roles) {
  auto products = llvm::to_vector(loop.getOps<simt::ProductOp>());
  auto finals = llvm::filter_to_vector(
      products, [&](simt::ProductOp product) { return bool(carrierOf(product, loop)); });
  if (!loop.getOps<simt::StageOp>().empty())
    return "none, because threads stage a factor on each trip";
  if (!loop.getOps<scf::ForOp>().empty() || !loop.getOps<scf::IfOp>().empty())
    return "none, because the loop holds another";
  if (finals.empty())
    return "none, because each trip needs its own products' results";
  if (roles.getSlots() < 2)
    return "none, because a ring has only one slot";
  if (finals.size() == products.size()) {
    for (simt::ProductOp product : finals) {
      Value carrier = carrierOf(product, loop);
      if (product.getAccumulator() != carrier || !carrier.hasOneUse() ||
          !isa<simt::SlotType>(product.getLhs().getType()))
        return "none, because a product's registers are needed between trips";
    }
    leaveRunning(loop, finals);
    return "products run on from one trip into the next";
  }
  Rotation rotation(loop, finals);
  if (failed(rotation.divide()))
    return "none, because other work reads an accumulator";
  bool stagger = roles.getStagger() && roles.getWarps() > simt::kGroupWarps;
  rotation.rewrite(stagger);
  return std::string("each trip's last product runs under the next trip's other work") +
         (stagger ? ", and the consumer groups take turns to issue" : "");
}

LogicalResult pipelineLoops(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr roles) {
    SmallVector<scf::ForOp> loops;
    kernel.walk([&](scf::ForOp loop) {
      if (roles.getOverlap() && !loop.getOps<simt::ProductOp>().empty())
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      explain(kernel) << "pipeline: " << pipeline(loop, roles);
    return success();
  });
}

} // namespace nautilus

// nautilus-tile: numbers a kernel's tasks, and emits its loops and stores for one of them.
#include "Emitter.h"
#include "Legality.h"

#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Tiling.h"

using namespace mlir;

namespace nautilus {
namespace {

using namespace tiling;

bool isAlong(StoreOp store, Expr index) {
  return llvm::any_of(exprsOf(store.getSubscripts()), [&](Expr e) { return e.dependsOn(index); });
}

class KernelTiler {
public:
  KernelTiler(ProgramOp program, KernelOp kernel, TilingAttr tiling)
      : program(program), kernel(kernel), tiling(tiling), builder(kernel), emitter(program, tiling, builder) {
  }

  LogicalResult run() {
    SmallVector<Expr> order = parallelInOrder();
    Expr tasks = Expr::integer(kernel.getContext(), 1);
    for (Expr index : order)
      tasks = tasks * tileCount(index);
    auto tiled = tile::KernelOp::create(builder, kernel.getSymName(), tasks, kernel.getStepsAttr());
    tiled->setDiscardableAttrs(kernel->getDiscardableAttrDictionary());
    Block &body = tiled.getRegion().emplaceBlock();
    builder.setInsertionPointToStart(&body);
    Expr task = Expr::index("the task", tasks);
    emitter.bind(task, body.addArgument(builder.getI64Type(), kernel.getLoc()));
    openParallel(order, task);

    for (auto next = kernel.getBody()->begin(), end = kernel.getBody()->end(); next != end;) {
      builder.setLoc(next->getLoc());
      if (auto loop = dyn_cast<LoopOp>(*next)) {
        emitLoop(loop);
        ++next;
        continue;
      }
      // Neighbouring stores over the same indices share their loop, and so what they read.
      SmallVector<StoreOp> stores = {cast<StoreOp>(*next++)};
      while (next != end && isa<StoreOp>(*next) && cast<StoreOp>(*next).getSerial() == stores[0].getSerial())
        stores.push_back(cast<StoreOp>(*next++));
      emitStores(stores);
    }
    return failure(refused);
  }

private:
  /// Those that the tiling does not list are the slowest.
  SmallVector<Expr> parallelInOrder() {
    SmallVector<Expr> order = exprsOf(kernel.getParallel());
    if (ArrayAttr names = tiling.getOrder())
      for (StringRef name : names.getAsValueRange<StringAttr>())
        std::stable_partition(order.begin(), order.end(), [&](Expr index) { return index.label() != name; });
    return order;
  }

  /// A store that is not along a parallel index must happen even if that index has no points.
  bool needsTaskWhenEmpty(Expr index) {
    Expr bound = index.bound();
    bool mayBeEmpty =
        !isProvablyLess(integerLike(bound, 0), bound) && !(program.getAligned() && bound.is(Kind::Size));
    return mayBeEmpty &&
           llvm::any_of(kernel.getOps<StoreOp>(), [&](StoreOp s) { return !isAlong(s, index); });
  }

  Expr tileCount(Expr index) {
    return maximum(ceilDiv(index.bound(), emitter.extentOf(index)),
                   integerLike(index, needsTaskWhenEmpty(index)));
  }

  void openParallel(ArrayRef<Expr> order, Expr task) {
    auto counts = llvm::map_to_vector(order, [&](Expr index) { return tileCount(index); });
    SmallVector<Expr> numbers(order.size());
    // The remainder comes from the quotient, since division is dear.
    auto takeDigit = [](Expr &rest, Expr radix, bool isSlowest) {
      Expr whole = rest;
      rest = isSlowest ? integerLike(rest, 0) : floorDiv(rest, radix);
      return radix.isConstant() && !isSlowest ? modulo(whole, radix) : whole - rest * radix;
    };
    size_t left = order.size();
    if (tiling.getGroup() > 1 && left >= 2) {
      left -= 2;
      Expr slow = counts[left], fast = counts[left + 1];
      Expr band = takeDigit(task, slow * fast, left == 0);
      Expr inBand = takeDigit(band, fast * tiling.getGroup(), false), first = band * tiling.getGroup();
      Expr height = integerLike(task, tiling.getGroup());
      if (!isMultipleOf(slow, tiling.getGroup()))
        height = minimum(height, slow - first);
      numbers[left] = first + takeDigit(inBand, height, false);
      numbers[left + 1] = inBand;
    }
    while (left-- > 0)
      numbers[left] = takeDigit(task, counts[left], left == 0);

    for (auto [index, number, count] : llvm::zip_equal(order, numbers, counts)) {
      ArrayAttr reversed = tiling.getReversed();
      bool countsDown = reversed && llvm::is_contained(reversed, builder.getStringAttr(index.label()));
      emitter.open(index, integerLike(index, 0), countsDown ? count - 1 - number : number, count, true);
    }
  }

  void emitLoop(LoopOp loop) {
    SmallVector<Running> states;
    for (StateOp op : loop.getOps<StateOp>())
      states.push_back({op.getState(), op.getReduction(), op.getTerm(), op.getRepairAttr()});
    Iteration iteration = {exprsOf(loop.getIndices()), loop.getBeginAttr(), loop.getEndAttr(),
                           loop.getLiveAttr()};
    for (auto [state, value] : llvm::zip_equal(states, emitter.emitReductions(iteration, states)))
      emitter.bind(state.state, value);
  }

  void emitStores(ArrayRef<StoreOp> stores) {
    StoreOp first = stores.front();
    Iteration iteration = {.indices = exprsOf(first.getSerial()), .isRows = true};
    if (first.getCarried())
      return emitRecurrence(first, iteration);
    emitter.emitLoops(iteration, {}, [&](ValueRange, ArrayRef<Expr>) {
      for (StoreOp store : stores)
        emitStore(store, emitter.emitAs(store.getValue(), store.getTensor().element()));
      return SmallVector<Value>();
    });
  }

  void emitRecurrence(StoreOp store, const Iteration &iteration) {
    const Expr carried = store.getCarriedAttr();
    const Domain domain = domainOf(carried.element());
    const tile::Axes axes = emitter.axesAlong(exprsOf(kernel.getParallel()));
    Value zero = builder.broadcast(emitter.emit(integerLike(carried, 0), domain), axes);
    emitter.emitLoops(iteration, zero, [&](ValueRange before, ArrayRef<Expr>) {
      emitter.bind(carried, before[0]);
      Value after = builder.broadcast(emitter.emit(store.getValue(), domain), axes);
      emitStore(store, builder.convert(after, typeOf(store.getTensor().element(), store.getContext())));
      return SmallVector<Value>{
          store.getNext() ? builder.broadcast(emitter.emit(store.getNextAttr(), domain), axes) : after};
    });
  }

  /// Which points of the tile this task writes, beyond what the tensor's own edges decide.
  Value emitStoreMask(StoreOp store) {
    SmallVector<Expr> subscripts = exprsOf(store.getSubscripts());
    Expr mask = Expr::boolean(store.getContext(), true);
    for (const IndexTile &tile : emitter.openTiles()) {
      Expr index = tile.index;
      bool endsWithTensor =
          llvm::any_of(llvm::zip_equal(subscripts, store.getTensor().shape()), [&](auto pair) {
            auto [subscript, extent] = pair;
            return subscript == index && extent == index.bound();
          });
      bool isParallel = llvm::is_contained(kernel.getParallel(), index);
      if (!isAlong(store, index))
        mask = Expr::apply(Kind::And, {mask, equalTo(tile.first, integerLike(index, 0))});
      else if (!endsWithTensor &&
               (!isMultipleOf(index.bound(), tile.extent) || (isParallel && needsTaskWhenEmpty(index))))
        mask = Expr::apply(Kind::And, {mask, Expr::apply(Kind::Less, {index, index.bound()})});
    }
    // Back ends take an unmasked store to start inside its tensor or beyond it.
    for (Expr subscript : subscripts)
      if (!isProvablyNonNegative(subscript))
        mask = Expr::apply(Kind::And, {mask, lessEqual(integerLike(subscript, 0), subscript)});
    Value value = emitter.emit(mask);
    return constantOf(value) && *constantOf(value).asInteger() ? Value() : value;
  }

  void emitStore(StoreOp store, Value value) {
    builder.setLoc(store.getLoc());
    Access access = emitter.emitAccess(exprsOf(store.getSubscripts()));
    value = builder.broadcast(value, access.axes);
    if (value.getType() != tile::tileOf(access.axes, tile::elementTypeOf(value))) {
      store.emitOpError() << "writes several values to one element of '" << store.getTensor().label() << "'";
      refused = true;
      return;
    }
    Value mask = emitStoreMask(store);
    tile::StoreOp::create(builder, store.getTensor(), access.offsets, access.along, value, mask);
  }

  ProgramOp program;
  KernelOp kernel;
  TilingAttr tiling;
  TileBuilder builder;
  Emitter emitter;
  bool refused = false;
};

} // namespace

LogicalResult tileKernels(ProgramOp program) {
  for (KernelOp kernel : llvm::make_early_inc_range(program.getOps<KernelOp>())) {
    TilingAttr tiling = tilingOf(program, kernel.getSymName());
    if (failed(checkTiling(kernel, tiling)) || failed(KernelTiler(program, kernel, tiling).run()))
      return failure();
    kernel.erase();
  }
  return success();
}

} // namespace nautilus

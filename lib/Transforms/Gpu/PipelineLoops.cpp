// Software pipelining: checks each loop's stored order, and expands it. Step t runs each node of stage s on
// trip t - s, so with a product b in stage 1, and n trips:
//
//     a(0) w(0) | a(1) b(0) w(1) | a(2) b(1) w(2) | ... | b(n - 1)        a, b: products    w: other work
//
// The steps before all stages are busy, and those after the last trip has started, are written out.
#include "Support.h"

#include "nautilus/Analysis/LoopGraph.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace nautilus {
namespace {

/// A value of the old body, on one trip.
using Instance = std::pair<Value, int64_t>;

/// What is known at a point of the new code. Inside and after the new loop, trips are numbered as if it made
/// just one.
struct Known {
  DenseMap<Instance, Value> values{};
  /// The products' results, in the order of issue.
  SmallVector<Instance> issued;
  /// The old induction variable is `base` on trip `baseTrip`.
  Value base;
  int64_t baseTrip = 0;
};

class Expander {
public:
  Expander(const LoopGraph &graph, const modulo::Order &order, RolesAttr roles)
      : loop(graph.loop), b(loop.getLoc(), loop), stages(stagesOf(order)),
        runsOn(modulo::runsOn(graph.problem, order)), turn(turnOf(graph, order, roles)) {
    for (modulo::Place place : order)
      nodes.push_back({graph.operations[place.node], place.stage});
    for (auto get : loop.getOps<simt::GetOp>())
      placeSlot(get);
    findCarried();
  }

  void run() {
    Known known{.base = loop.getLowerBound()};
    for (auto [next, initial] : llvm::zip(loop.getYieldedValues(), loop.getInitArgs()))
      known.values[{next, -1}] = initial;
    if (runsOn)
      imagineTripBefore(known);
    loop.replaceAllUsesWith(runsOn ? emitSteady(known, 0) : emitFrom(known, 0));
    loop.erase();
  }

private:
  struct Node {
    SmallVector<Operation *> operations;
    int64_t stage = 0;
  };

  /// A slot is taken by the first of its readers, and released after the last of their waits.
  void placeSlot(simt::GetOp get) {
    auto readsSlot = [&](Operation *op) {
      return isa<simt::ProductOp>(op) && llvm::is_contained(op->getOperands(), get.getSlot());
    };
    Node *first = nullptr, *last = nullptr;
    for (Node &node : nodes) {
      if (readsSlot(node.operations.back()) && (!first || node.stage < first->stage))
        first = &node;
      auto wait = dyn_cast<simt::WaitOp>(node.operations.front());
      if (wait && readsSlot(wait.getInputs().front().getDefiningOp()) && (!last || node.stage >= last->stage))
        last = &node;
    }
    first->operations.insert(std::prev(first->operations.end()), get);
    for (Operation *user : get->getUsers())
      if (isa<simt::ReleaseOp>(user))
        last->operations.push_back(user);
  }

  /// A value that is read n steps after it is made goes round the new loop n times.
  void findCarried() {
    for (const Node &node : nodes)
      for (Operation *op : node.operations)
        for (Value result : op->getResults())
          stageOf[result] = runsOn ? 0 : node.stage;
    auto need = [&](Value value, int64_t step) {
      if (auto made = stageOf.find(value); made != stageOf.end())
        for (int64_t trip = -step; trip < -made->second; ++trip)
          carried.insert({value, trip});
    };
    for (Value next : loop.getYieldedValues())
      need(next, 1);
    for (const Node &node : nodes)
      for (Operation *op : node.operations)
        for (Value input : isa<simt::WaitOp>(op) ? SetVector<Value>() : inputsOf(op)) {
          auto [value, distance] = originOf(input, loop);
          need(value, node.stage + distance);
        }
  }

  /// Stage 1 holds only waits and releases, which are harmless on the first trip. So none is written out.
  void imagineTripBefore(Known &known) {
    for (auto get : loop.getOps<simt::GetOp>())
      known.values[{get, -1}] = simt::NoSlotOp::create(b, get.getType());
    for (const Node &node : nodes)
      if (auto product = dyn_cast<simt::ProductOp>(node.operations.back()))
        known.issued.push_back({waitOf(product).getResult(0), -1});
  }

  Value valueOf(Value old, int64_t trip, Known &known) {
    if (loop.isDefinedOutsideOfLoop(old))
      return old;
    auto [value, distance] = originOf(old, loop);
    Instance instance{value, trip - distance};
    if (known.values.contains(instance))
      return known.values.at(instance);
    if (value != loop.getInductionVar()) {
      clone(value.getDefiningOp(), trip, known);
      return known.values.at(instance);
    }
    if (trip == known.baseTrip)
      return known.base;
    Value offset = arith::ConstantOp::create(b, b.getI64IntegerAttr(trip - known.baseTrip));
    return known.values[instance] = tile::MapOp::create(b, Kind::Add, ValueRange{known.base, offset});
  }

  void clone(Operation *op, int64_t trip, Known &known) {
    IRMapping mapping;
    for (Value input : inputsOf(op))
      mapping.map(input, valueOf(input, trip, known));
    Operation *made = b.clone(*op, mapping);
    // A product stands for its finished result until it is waited for.
    auto product = dyn_cast<simt::ProductOp>(op);
    for (auto [old, result] : llvm::zip((product ? waitOf(product) : op)->getResults(), made->getResults()))
      known.values[{old, trip}] = result;
    if (product)
      known.issued.push_back({waitOf(product).getResult(0), trip});
  }

  /// Whether a later product has taken the running result over as its accumulator.
  bool isContinued(Instance result, const Known &known) {
    return llvm::any_of(known.issued, [&](Instance later) {
      Value sum =
          later.first.getDefiningOp()->getOperand(0).getDefiningOp<simt::ProductOp>().getAccumulator();
      Origin origin = sum ? originOf(sum, loop) : Origin();
      return Instance(origin.value, later.second - origin.distance) == result;
    });
  }

  /// The most products that may be running here, by the block's last wait. A wait that allows more makes
  /// ptxas serialise them all.
  int64_t mostRunning() const {
    int64_t issued = 0;
    for (Operation &op :
         llvm::reverse(llvm::make_range(b.getInsertionBlock()->begin(), b.getInsertionPoint()))) {
      if (auto wait = dyn_cast<simt::WaitOp>(op))
        return int64_t(wait.getPending()) + issued;
      if (isa<scf::ForOp, scf::IfOp>(op))
        break;
      issued += isa<simt::ProductOp>(op);
    }
    return INT64_MAX;
  }

  /// Neighbouring waits become one.
  void emitWaits(ArrayRef<const Node *> waits, int64_t step, Known &known, bool leavesRunning) {
    int64_t pending = mostRunning();
    SmallVector<Instance> finished;
    SmallVector<Value> running;
    for (const Node *node : waits) {
      Instance result{node->operations.front()->getResult(0), step - node->stage};
      pending = std::min<int64_t>(pending, known.issued.end() - llvm::find(known.issued, result) - 1);
      if (!leavesRunning && !isContinued(result, known)) {
        finished.push_back(result);
        running.push_back(known.values.at(result));
      }
    }
    auto wait = simt::WaitOp::create(b, ValueRange(running).getTypes(), pending, running);
    for (auto [instance, result] : llvm::zip(finished, wait.getResults()))
      known.values[instance] = result;
    for (const Node *node : waits)
      for (Operation *release : llvm::drop_begin(node->operations))
        clone(release, step - node->stage, known);
  }

  /// Runs the nodes that have a trip, from 0 to `trips`, in this step; in the steady loop, all of them.
  void emitStep(int64_t step, std::optional<int64_t> trips, Known &known) {
    SmallVector<const Node *> waits;
    auto flushWaits = [&] {
      if (!waits.empty())
        emitWaits(std::exchange(waits, {}), step, known, runsOn && !trips);
    };
    for (auto [position, node] : llvm::enumerate(nodes)) {
      int64_t trip = step - node.stage;
      if (trips && (trip < 0 || trip >= *trips))
        continue;
      if (isa<simt::WaitOp>(node.operations.front())) {
        waits.push_back(&node);
        continue;
      }
      flushWaits();
      for (Operation *op : node.operations) {
        if (!trips && turn && position == turn->first && isa<simt::ProductOp>(op))
          simt::TakeTurnOp::create(b);
        clone(op, trip, known);
      }
      if (!trips && turn && position == turn->second)
        simt::PassTurnOp::create(b);
    }
    flushWaits();
  }

  /// Finishes the trips that have started, and returns the old loop's results.
  SmallVector<Value> emitEnd(Known known, int64_t trips) {
    for (int64_t step = trips; step < trips + stages - 1; ++step)
      emitStep(step, trips, known);
    return llvm::map_to_vector(loop.getYieldedValues(),
                               [&](Value next) { return known.values.at({next, trips - 1}); });
  }

  SmallVector<Value> emitSteady(Known &before, int64_t step) {
    auto gather = [&](const Known &known, int64_t next) {
      return llvm::map_to_vector(carried,
                                 [&](Instance it) { return known.values.at({it.first, it.second + next}); });
    };
    auto scatter = [&](Known &known, ValueRange values, int64_t next) {
      for (auto [instance, value] : llvm::zip(carried, values))
        known.values[{instance.first, instance.second + next}] = value;
    };
    Value first = valueOf(loop.getInductionVar(), step, before);
    auto steady = scf::ForOp::create(b, first, loop.getUpperBound(), loop.getStep(), gather(before, step),
                                     [](OpBuilder &, Location, Value, ValueRange) {});
    b.setInsertionPointToStart(steady.getBody());
    Known inside{.issued = before.issued, .base = steady.getInductionVar(), .baseTrip = step};
    scatter(inside, steady.getRegionIterArgs(), step);
    emitStep(step, std::nullopt, inside);
    scf::YieldOp::create(b, gather(inside, step + 1));

    b.setInsertionPointAfter(steady);
    Known after{.issued = inside.issued, .base = loop.getUpperBound(), .baseTrip = step + 1};
    scatter(after, steady.getResults(), step + 1);
    return emitEnd(after, step + 1);
  }

  /// Everything from this step on, for a loop that has had at least so many trips.
  SmallVector<Value> emitFrom(Known known, int64_t step) {
    if (step == stages - 1)
      return emitSteady(known, step);
    Value next = valueOf(loop.getInductionVar(), step, known);
    Value goesOn = tile::MapOp::create(b, Kind::Less, ValueRange{next, loop.getUpperBound()});
    auto guard =
        scf::IfOp::create(b, loop.getResultTypes(), goesOn, /*addThenBlock=*/true, /*addElseBlock=*/true);
    b.setInsertionPointToStart(guard.elseBlock());
    scf::YieldOp::create(b, emitEnd(known, step));
    b.setInsertionPointToStart(guard.thenBlock());
    emitStep(step, step + 1, known);
    scf::YieldOp::create(b, emitFrom(known, step + 1));
    b.setInsertionPointAfter(guard);
    return guard.getResults();
  }

  scf::ForOp loop;
  ImplicitLocOpBuilder b;
  int64_t stages;
  bool runsOn;
  std::optional<std::pair<size_t, size_t>> turn;
  SmallVector<Node> nodes;
  DenseMap<Value, int64_t> stageOf;
  /// With trips counted from the one that starts in the step which takes them over.
  SetVector<Instance> carried;
};

} // namespace

static void describe(const LoopGraph &graph, const modulo::Order &order, const modulo::Solution &timing,
                     tile::KernelOp kernel, RolesAttr roles) {
  modulo::Load load = graph.problem.load();
  const auto *busiest = llvm::max_element(load);
  explain(kernel) << "pipeline: "
                  << (runsOn(graph.problem, order) ? "products run on from one trip into the next"
                      : stagesOf(order) == 1       ? "one stage"
                                                   : std::to_string(stagesOf(order)) + " stages")
                  << " in the loop over " << graph.name << ": "
                  << llvm::join(graph.spell(order).getAsValueRange<StringAttr>(), ", ")
                  << (turnOf(graph, order, roles) ? "; the consumer groups take turns to issue" : "");
  explain(kernel) << "pipeline: a trip is predicted to take " << timing.interval
                  << " cycles with the groups in step, of which the "
                  << StringRef(modulo::kUnitNames[busiest - load.begin()]) << " unit needs " << *busiest;
}

static LogicalResult pipeline(LoopGraph &graph, Attribute stored, tile::KernelOp kernel, RolesAttr roles) {
  modulo::Problem &problem = graph.problem;
  // Registers are only estimated, and too few cost nothing but time.
  int64_t registers = std::exchange(problem.registerLimit, INT32_MAX);
  std::string fault = graph.obstacle;
  std::optional<modulo::Order> order = fault.empty() ? graph.read(stored, fault) : std::nullopt;
  if (order)
    fault = faultOf(problem, *order);
  std::optional<modulo::Solution> timing = order ? timeOrder(problem, *order) : std::nullopt;
  if (!order || !timing || !fault.empty())
    return refuse(kernel) << "in the order of the loop over " << graph.name << ", " << fault
                          << "; correct it, or remove 'orders' to have one chosen";
  if (int64_t peak = peakRegisters(problem, *timing); peak > registers)
    emitWarning(kernel.getLoc()) << "the order of the loop over " << graph.name << " is predicted to need "
                                 << peak << " registers, and a thread has " << registers
                                 << "; remove 'orders' to have one chosen that fits";
  describe(graph, *order, *timing, kernel, roles);
  Expander(graph, *order, roles).run();
  return success();
}

LogicalResult pipelineLoops(ProgramOp program) {
  return forEachKernel(program, [&](tile::KernelOp kernel, RolesAttr roles) -> LogicalResult {
    if (!roles.getOverlap() || !deviceOf(program).gpu)
      return success();
    NamedAttrList orders(roles.getOrders());
    for (LoopGraph &graph : loopGraphsOf(kernel, roles, *deviceOf(program).gpu)) {
      if (Attribute stored = orders.erase(graph.name)) {
        if (failed(pipeline(graph, stored, kernel, roles)))
          return failure();
      } else {
        explain(kernel) << "pipeline: none in the loop over " << graph.name << ", because "
                        << (graph.obstacle.empty() ? "the schedule has no order for it" : graph.obstacle);
      }
    }
    if (!orders.empty())
      return refuse(kernel) << "it has no loop of products over " << orders.begin()->getName().getValue()
                            << "; remove 'orders' to have them chosen";
    return success();
  });
}

} // namespace nautilus

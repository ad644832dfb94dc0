#include "LoopGraphParts.h"

#include "nautilus/Analysis/MatrixProducts.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace nautilus {

using modulo::Edge;
using modulo::Node;

/// For addresses, descriptors, counters and the temporaries of element-wise work.
static constexpr int64_t kSpareRegisters = 16;
/// For the addresses and bounds of each load.
static constexpr int64_t kLoadRegisters = 12;
/// The least that a producer's group keeps.
static constexpr int64_t kProducerRegisters = 24;

Origin originOf(Value value, scf::ForOp loop) {
  auto carried = dyn_cast<BlockArgument>(value);
  if (!carried || carried.getOwner() != loop.getBody() || carried == loop.getInductionVar())
    return {value, 0};
  return {loop.getTiedLoopYieldedValue(carried)->get(), 1};
}

static std::string obstacleOf(scf::ForOp loop) {
  if (!loop.getOps<scf::ForOp>().empty() || !loop.getOps<scf::IfOp>().empty())
    return "the loop holds another";
  if (!loop.getOps<simt::PutOp>().empty())
    return "the loop issues its own copies";
  if (loop.getConstantStep() != 1)
    return "the loop's step is not 1";
  if (2 * llvm::range_size(loop.getOps<simt::ProductOp>()) > modulo::kMostNodes)
    return "the loop has too many products";
  for (auto product : loop.getOps<simt::ProductOp>())
    if (!product->hasOneUse() || !isa<simt::WaitOp>(*product->user_begin()) ||
        waitOf(product).getPending() != 0 || waitOf(product).getInputs().size() != 1)
      return "the loop has been reordered already";
  for (Value next : loop.getYieldedValues())
    if (!next.getDefiningOp() || next.getParentBlock() != loop.getBody() ||
        llvm::count(loop.getYieldedValues(), next) > 1)
      return "the loop carries a value that is not its own";
  return "";
}

static int64_t registersOfThread(RolesAttr roles, const GpuFacts &gpu) {
  int64_t groups = roles.getWarps() / simt::kGroupWarps, all = groups + roles.getProducer();
  int64_t pool =
      all * int64_t(llvm::alignDown(gpu.registers / (all * simt::kGroupWarps * simt::kWarpLanes), 8));
  return std::min<int64_t>(gpu.registersPerThread,
                           llvm::alignDown((pool - roles.getProducer() * kProducerRegisters) / groups, 8));
}

namespace {

class Connector {
public:
  Connector(LoopGraph &graph, const LoopCosts &costs)
      : graph(graph), problem(graph.problem), loop(graph.loop), costs(costs), delays(problem.warpNodes) {
    for (auto [node, operations] : llvm::enumerate(graph.operations))
      for (Operation *op : operations)
        nodeOf[op] = node;
  }

  void run() {
    for (size_t node = 0; node < problem.warpNodes; ++node)
      if (problem.nodes[node].kind == Node::Kind::Work)
        delays[node] = costs.priceWork(graph.operations[node], problem.nodes[node]);
    problem.mayRunOn = true;
    for (auto product : loop.getOps<simt::ProductOp>())
      addProduct(product);
    for (auto [node, operations] : llvm::enumerate(graph.operations))
      for (Operation *op : operations)
        for (Value input : isa<simt::WaitOp>(op) ? SetVector<Value>() : inputsOf(op))
          addUse(input, op, node);
    for (auto &[value, lifetime] : lifetimes)
      addLifetime(value, lifetime);
    addCopies();
    problem.fixedRegisters = kSpareRegisters + kLoadRegisters * llvm::range_size(loop.getOps<tile::LoadOp>());
    for (Value value : invariants)
      problem.fixedRegisters += costs.registersOf(value.getType());
  }

private:
  void connect(Edge::Kind kind, size_t from, size_t to, int64_t distance, int64_t delay = 0) {
    int64_t latency = problem.nodes[from].cycles + delay;
    auto isSame = [&](const Edge &e) {
      return e.kind == kind && e.from == from && e.to == to && e.distance == distance;
    };
    if (llvm::none_of(problem.edges, isSame))
      problem.edges.push_back({kind, from, to, latency, distance});
  }

  size_t addBeside(Node::Kind kind, std::string name, modulo::Unit unit, int64_t cycles) {
    problem.nodes.push_back({kind, std::move(name), cycles});
    problem.nodes.back().load[unit] = cycles;
    return problem.nodes.size() - 1;
  }

  /// The product whose result this one adds to, if nothing else in the loop reads it: then no wait is needed.
  simt::ProductOp continuedBy(simt::ProductOp product) {
    Value accumulator = product.getAccumulator();
    if (!accumulator || !accumulator.hasOneUse())
      return {};
    Value origin = originOf(accumulator, loop).value;
    auto wait = origin.getDefiningOp<simt::WaitOp>();
    return wait && nodeOf.contains(wait) && origin.hasOneUse()
               ? wait.getInputs().front().getDefiningOp<simt::ProductOp>()
               : simt::ProductOp();
  }

  void addProduct(simt::ProductOp product) {
    size_t issue = nodeOf.at(product), wait = nodeOf.at(waitOf(product));
    size_t run =
        addBeside(Node::Kind::Run, problem.nodes[issue].name, modulo::Matrix, costs.cyclesOf(product));
    problem.products.push_back({issue, run, wait});
    connect(Edge::Kind::Value, issue, wait, 0);
    connect(Edge::Kind::Value, issue, run, 0);
    connect(Edge::Kind::Value, run, wait, 0, costs.gpu.productLatency);
    problem.mayRunOn &= continuedBy(product) && isa<simt::SlotType>(product.getLhs().getType());
    // An accumulator that is needed again is first copied.
    if (Value sum = product.getAccumulator())
      problem.nodes[issue].writesOperand = !sum.hasOneUse() || loop.isDefinedOutsideOfLoop(sum);
  }

  void addUse(Value input, Operation *user, size_t node) {
    auto [value, distance] = originOf(input, loop);
    Operation *definer = value.getDefiningOp();
    if (!nodeOf.contains(definer)) {
      if (!isa_and_present<tile::IotaOp, tile::BroadcastOp>(definer))
        invariants.insert(value);
      return;
    }
    size_t source = nodeOf.at(definer);
    if (source == node && distance == 0)
      return;
    // A product's registers are taken from its issue on, and it reads its factors until its wait.
    size_t writer = isa<simt::WaitOp>(definer) ? nodeOf.at(definer->getOperand(0).getDefiningOp()) : source;
    size_t reader = node;
    if (auto product = dyn_cast<simt::ProductOp>(user)) {
      if (input != product.getAccumulator())
        reader = nodeOf.at(waitOf(product));
      else if (continuedBy(product))
        source = writer;
      if (!isa<simt::StageOp, simt::WaitOp>(definer))
        problem.nodes[source].writesOperand = true;
    }
    connect(Edge::Kind::Value, source, node, distance, delays[source]);
    modulo::Lifetime &lifetime = lifetimes[value];
    lifetime.node = writer;
    lifetime.registers = costs.registersOf(value.getType());
    lifetime.uses.push_back({reader, distance});
  }

  /// The loop is not unrolled, so two trips' worth of a value could only be had by copying it on every trip.
  /// That is allowed to rows and scalars alone, and where the plain order does it too.
  void addLifetime(Value value, const modulo::Lifetime &lifetime) {
    if (lifetime.registers)
      problem.lifetimes.push_back(lifetime);
    if (!isa<simt::FragmentsType, simt::SlotType>(value.getType()) && tile::axesOf(value).size() < 2)
      return;
    for (auto [reader, distance] : lifetime.uses)
      if (distance == 0 || reader < lifetime.node)
        connect(Edge::Kind::Reuse, reader, lifetime.node, 1 - distance);
  }

  /// The producer fills the channels in the body's order.
  void addCopies() {
    size_t first = problem.nodes.size();
    for (auto get : loop.getOps<simt::GetOp>()) {
      simt::SlotType slot = get.getType();
      size_t copy = addBeside(Node::Kind::Copy, "copy." + slot.getChannel().str(), modulo::Copier,
                              costs.cyclesToCopy(slot));
      if (copy > first)
        connect(Edge::Kind::Copy, copy - 1, copy, 0);
      for (Operation *user : get->getUsers())
        if (auto product = dyn_cast<simt::ProductOp>(user)) {
          connect(Edge::Kind::Copy, copy, nodeOf.at(product), 0, costs.gpu.memoryLatency);
          connect(Edge::Kind::Ring, nodeOf.at(waitOf(product)), copy, slot.getDepth());
        }
    }
    if (problem.nodes.size() > first)
      connect(Edge::Kind::Copy, problem.nodes.size() - 1, first, 1);
  }

  LoopGraph &graph;
  modulo::Problem &problem;
  scf::ForOp loop;
  const LoopCosts &costs;
  DenseMap<Operation *, size_t> nodeOf;
  std::vector<int64_t> delays;
  llvm::MapVector<Value, modulo::Lifetime> lifetimes;
  DenseSet<Value> invariants;
};

} // namespace

static void build(LoopGraph &graph, const LoopCosts &costs, int64_t registers) {
  if (graph.obstacle = obstacleOf(graph.loop); !graph.obstacle.empty())
    return;
  clusterOperations(graph);
  modulo::Problem &problem = graph.problem;
  if (problem.warpNodes > modulo::kMostNodes) {
    graph = {graph.name, graph.loop, llvm::formatv("the loop has over {0} nodes", modulo::kMostNodes)};
    return;
  }
  Connector(graph, costs).run();
  // If even the plain order spills, any that needs no more is as good.
  std::optional<modulo::Solution> plain = timeOrder(problem, plainOrder(problem));
  problem.registerLimit = std::max(registers, plain ? peakRegisters(problem, *plain) : 0);
}

std::vector<LoopGraph> loopGraphsOf(tile::KernelOp kernel, RolesAttr roles, const GpuFacts &gpu) {
  std::vector<LoopGraph> graphs;
  LoopCosts costs{gpu, Layouts(kernel), roles.getWarps() * simt::kWarpLanes};
  kernel.walk([&](scf::ForOp loop) {
    auto products = llvm::to_vector(loop.getOps<simt::ProductOp>());
    if (products.empty())
      return;
    auto isTaken = [&](StringRef name) {
      return llvm::any_of(graphs, [&](const LoopGraph &graph) { return graph.name == name; });
    };
    graphs.push_back({unusedName(products.back().contractedAxis().name.str(), isTaken), loop});
    if (!costs.layouts || roles.getWarps() < simt::kGroupWarps)
      graphs.back().obstacle = "the kernel has no layouts for groups of warps";
    else
      build(graphs.back(), costs, registersOfThread(roles, gpu));
  });
  return graphs;
}

ArrayAttr LoopGraph::spell(const modulo::Order &order) const {
  Builder builder(loop->getContext());
  return builder.getArrayAttr(llvm::map_to_vector(order, [&](modulo::Place place) -> Attribute {
    return builder.getStringAttr(problem.nodes[place.node].name +
                                 (place.stage ? "@" + std::to_string(place.stage) : ""));
  }));
}

std::optional<modulo::Order> LoopGraph::read(Attribute list, std::string &fault) const {
  auto names = llvm::map_to_vector(ArrayRef(problem.nodes).take_front(problem.warpNodes),
                                   [](const Node &node) { return StringRef(node.name); });
  auto refuse = [&](const Twine &reason) {
    fault = (reason + " (its nodes are " + llvm::join(names, ", ") + ")").str();
    return std::nullopt;
  };
  auto entries = dyn_cast<ArrayAttr>(list);
  if (!entries || !llvm::all_of(entries, llvm::IsaPred<StringAttr>))
    return refuse("it is no list of names in quotes");
  modulo::Order order;
  std::vector<bool> listed(names.size());
  for (StringRef entry : entries.getAsValueRange<StringAttr>()) {
    auto [name, stage] = entry.split('@');
    modulo::Place place{size_t(llvm::find(names, name) - names.begin())};
    if (place.node == names.size())
      return refuse("it has no node '" + name + "'");
    if (entry.contains('@') &&
        (stage.getAsInteger(10, place.stage) || place.stage < 0 || place.stage >= modulo::kMostStages))
      return refuse("the stage in '" + entry + "' is not from 0 to " + Twine(modulo::kMostStages - 1));
    if (listed[place.node])
      return refuse("'" + name + "' is listed twice");
    listed[place.node] = true;
    order.push_back(place);
  }
  if (auto missing = llvm::find(listed, false); missing != listed.end())
    return refuse("'" + names[missing - listed.begin()] + "' is left out");
  return order;
}

/// The longest run of products. It holds no wait, so no group keeps the turn while it needs another's slot.
std::optional<std::pair<size_t, size_t>> turnOf(const LoopGraph &graph, const modulo::Order &order,
                                                RolesAttr roles) {
  // The barriers of a staged factor keep the groups in step whatever is done.
  if (!roles.getStagger() || roles.getWarps() <= simt::kGroupWarps ||
      !scf::ForOp(graph.loop).getOps<simt::StageOp>().empty())
    return std::nullopt;
  std::optional<std::pair<size_t, size_t>> longest;
  for (size_t first = 0, last = 0; last < order.size(); ++last) {
    if (graph.problem.nodes[order[last].node].kind != Node::Kind::Issue)
      first = last + 1;
    else if (!longest || last - first > longest->second - longest->first)
      longest = {first, last};
  }
  return longest;
}

} // namespace nautilus

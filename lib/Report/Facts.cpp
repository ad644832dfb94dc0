#include "Facts.h"

#include "nautilus/Analysis/LoopGraph.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/CostModel/Workload.h"

using namespace mlir;

namespace nautilus::report {

static Names labelsOf(ArrayRef<Expr> exprs) {
  Names names;
  for (Expr expr : exprs)
    names.push_back(expr.label().str());
  return names;
}

static KernelFacts describeFusion(KernelOp kernel, ProgramOp program) {
  KernelFacts facts{.name = kernel.getSymName().str(), .parallel = labelsOf(exprsOf(kernel.getParallel()))};
  SetVector<Expr> reads, stores;
  auto noteReads = [&](Expr value) {
    forEachNode(value, [&](Expr node) {
      if (node.is(Kind::Tensor))
        reads.insert(node);
    });
  };
  for (auto loop : kernel.getOps<LoopOp>()) {
    facts.loops.push_back({.indices = labelsOf(exprsOf(loop.getIndices())),
                           .skipsTiles = bool(loop.getLiveAttr()),
                           .isSplit = bool(loop.getBeginAttr())});
    for (auto state : loop.getOps<StateOp>()) {
      noteReads(state.getTerm());
      facts.loops.back().reductions.push_back(
          {state.getState().label().str(), nameOf(state.getReduction()).str(), bool(state.getRepairAttr())});
    }
  }
  for (auto store : kernel.getOps<StoreOp>()) {
    noteReads(store.getValue());
    stores.insert(store.getTensor());
  }
  facts.reads = labelsOf(reads.getArrayRef());
  facts.stores = labelsOf(stores.getArrayRef());
  for (Expr tensor : llvm::concat<const Expr>(reads, stores)) {
    auto bytes = double(bytesOf(tensor.element()));
    for (Expr extent : tensor.shape())
      bytes *= double(std::max<int64_t>(0, typicalValue(extent, program)));
    facts.bytes += bytes;
  }
  if (TilingAttr tiling = tilingOf(program, facts.name))
    for (NamedAttribute tile : tiling.getTiles())
      facts.tiles.push_back(tile.getName().str() + "=" +
                            std::to_string(cast<IntegerAttr>(tile.getValue()).getInt()));
  return facts;
}

static void addWork(KernelFacts &facts, const KernelWork &work) {
  double flops = 0, requested = 0;
  for (const KernelWork::Product &product : work.products) {
    flops += 2 * product.runs * pointsIn(product.left) * pointsIn(product.right) * pointsIn(product.batch) *
             double(product.depth);
    facts.usesMatrixUnits |= product.onMatrixUnits;
  }
  // Beside matrix units, the rest would be held to a roof that is not its own.
  if (!facts.usesMatrixUnits) {
    for (const KernelWork::Pointwise &each : work.pointwise)
      flops += each.runs * pointsIn(each.extents);
    for (const KernelWork::Reduction &each : work.reductions)
      flops += each.runs * pointsIn(each.kept) * pointsIn(each.reduced);
  }
  for (const KernelWork::Access &access : work.accesses)
    requested += access.runs * access.bytes;
  facts.tasks = work.tasks;
  facts.flops = flops * work.tasks;
  facts.bytes = std::min(facts.bytes, requested * work.tasks);
}

static PipelineFacts describePipeline(const LoopGraph &graph, RolesAttr roles) {
  PipelineFacts facts{graph.name, graph.obstacle, graph.problem};
  if (!graph.obstacle.empty())
    return facts;
  Attribute stored =
      roles.getOverlap() && roles.getOrders() ? roles.getOrders().get(graph.name) : Attribute();
  std::optional<modulo::Order> order =
      stored ? graph.read(stored, facts.obstacle) : plainOrder(graph.problem);
  std::optional<modulo::Solution> timing = order ? timeOrder(graph.problem, *order) : std::nullopt;
  if (!order || !timing)
    return {graph.name, "its order is illegal"};
  facts.timing = *timing;
  for (StringRef entry : graph.spell(*order).getAsValueRange<StringAttr>())
    facts.order.push_back(entry.str());
  facts.takesTurns = stored && turnOf(graph, *order, roles);
  return facts;
}

static void addRoles(KernelFacts &facts, tile::KernelOp kernel, RolesAttr roles, const GpuFacts &gpu) {
  facts.warps = roles.getWarps();
  SharedMemory shared(kernel, roles.getWarps());
  for (simt::SlotType slot : llvm::make_first_range(shared.channels))
    facts.channels.push_back({slot.getChannel().str(), slot.getDepth(), slot.getDepth() * bytesOfSlot(slot)});
  for (const LoopGraph &graph : loopGraphsOf(kernel, roles, gpu))
    facts.pipelines.push_back(describePipeline(graph, roles));
}

void Facts::observe(StringRef pass, ProgramOp program) {
  device = &deviceOf(program);
  if (pass == "nautilus-prepare") {
    *this = {.name = program.getSymName().str(),
             .device = device,
             .bestSeconds = bestSeconds,
             .searchMachine = searchMachine};
    for (NamedAttribute size : program.getSizes())
      sizes.push_back(size.getName().str() + "=" +
                      std::to_string(cast<IntegerAttr>(size.getValue()).getInt()));
    for (auto define : program.getOps<DefineOp>())
      definitions.push_back(define.getTensor().label().str());
  } else if (pass == "nautilus-choose-tiles") {
    for (auto kernel : program.getOps<KernelOp>())
      kernels.push_back(describeFusion(kernel, program));
  } else if (pass == (device->gpu ? "nautilus-choose-roles" : "nautilus-tile")) {
    for (auto [facts, work] : llvm::zip(kernels, countWork(program)))
      addWork(facts, work);
  } else if (pass == "nautilus-choose-orders" && device->gpu) {
    for (auto [facts, kernel] : llvm::zip(kernels, program.getOps<tile::KernelOp>()))
      addRoles(facts, kernel, rolesOf(program, facts.name), *device->gpu);
  }
}

} // namespace nautilus::report

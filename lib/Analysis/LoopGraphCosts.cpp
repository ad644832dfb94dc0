// Predicted cycles. They need only be good enough to tell which work is worth putting under which product.
#include "LoopGraphParts.h"

#include "nautilus/Analysis/SharedMemory.h"

using namespace mlir;

namespace nautilus {

/// A shortcut is there to be taken; its region is counted on one trip in so many.
static constexpr double kTripsPerDetour = 16;

namespace {

/// Instructions of one thread. Each takes an issue slot, which is what the arithmetic unit's count stands
/// for.
struct Instructions {
  double all = 0, special = 0;
  void add(Instructions each, double count) {
    all += each.all * count;
    special += each.special * count;
  }
};

} // namespace

static Instructions instructionsOf(Kind function) {
  switch (function) {
  case Kind::Neg:
  case Kind::Abs:
    return {0, 0};
  case Kind::Exp2:
    return {1, 1};
  case Kind::Exp:
  case Kind::Rsqrt:
    return {2, 1};
  case Kind::Div:
    return {4, 1};
  case Kind::ExactDiv:
  case Kind::Sqrt:
  case Kind::FloorDiv:
  case Kind::Mod:
    return {10, 1};
  case Kind::Tanh:
  case Kind::Erf:
  case Kind::Expm1:
    return {16, 2};
  case Kind::Log:
  case Kind::Log2:
  case Kind::Log1p:
  case Kind::Sin:
  case Kind::Cos:
  case Kind::Pow:
    return {24, 0};
  default:
    return {1, 0};
  }
}

static Instructions instructionsOf(Operation *op, const Layouts &layouts) {
  SmallVector<Value> values(op->getOperands());
  llvm::append_range(values, op->getResults());
  llvm::erase_if(values, [](Value value) { return !isa<tile::TileType>(value.getType()); });
  Instructions total;
  if (op->getNumRegions()) {
    Layouts inside = isa<simt::StageOp>(op) ? Layouts(op) : layouts;
    total.all = 2;
    for (Operation &inner : op->getRegion(0).front())
      total.add(instructionsOf(&inner, inside), isa<tile::ShortcutOp>(op) ? 1 / kTripsPerDetour : 1);
  } else if (!isa<tile::BroadcastOp, tile::IotaOp, tile::YieldOp, simt::PackOp, arith::ConstantOp>(op)) {
    auto map = dyn_cast<tile::MapOp>(op);
    // Casts and accesses take at least two elements at a time.
    Instructions each = map ? instructionsOf(map.getFunction())
                            : Instructions{isa<tile::CastOp, tile::LoadOp, tile::StoreOp>(op) ? 0.5 : 1};
    total.add(each, double(layouts.registersOf(tile::allAxesOf(values))));
  }
  return total;
}

static int64_t bytesLoadedBy(Operation *op) {
  int64_t total = 0;
  op->walk([&](tile::LoadOp load) {
    int64_t bytes = llvm::divideCeil(tile::elementTypeOf(load).getIntOrFloatBitWidth(), 8);
    for (tile::Axis axis : tile::axesOf(load))
      bytes *= axis.extent;
    total += bytes;
  });
  return total;
}

int64_t LoopCosts::registersOf(Type type) const {
  if (auto fragments = dyn_cast<simt::FragmentsType>(type))
    return registersOf(fragments.getTile()) / 2;
  if (!isa<tile::TileType>(type))
    return 0;
  return layouts.registersOf(tile::axesOf(type)) *
         llvm::divideCeil(tile::elementTypeOf(type).getIntOrFloatBitWidth(), 32);
}

int64_t LoopCosts::priceWork(ArrayRef<Operation *> operations, modulo::Node &node) const {
  // The two units work side by side, but nothing that follows a reduction can start before it is over.
  Instructions phase;
  auto endPhase = [&] {
    auto arithmetic = int64_t(phase.all * double(threads) / gpu.arithmeticLanes);
    auto special = int64_t(phase.special * double(threads) / gpu.specialFunctionLanes);
    node.load[modulo::Arithmetic] += arithmetic;
    node.load[modulo::Special] += special;
    node.cycles += std::max(arithmetic, special);
    phase = {};
  };
  int64_t bytes = 0;
  for (Operation *op : operations) {
    phase.add(instructionsOf(op, layouts), 1);
    bytes += isa<tile::ShortcutOp>(op) ? 0 : bytesLoadedBy(op);
    if (isa<tile::ReduceOp>(op))
      endPhase();
    if (auto stage = dyn_cast<simt::StageOp>(op))
      node.scratchRegisters = bytesLoadedBy(stage) / 4 / threads;
  }
  endPhase();
  int64_t memory = bytes ? gpu.memoryLatency + bytes / gpu.copyBytes : 0;
  if (isa<tile::LoadOp>(operations.back()))
    return memory;
  node.cycles += memory;
  return 0;
}

int64_t LoopCosts::cyclesOf(simt::ProductOp product) const {
  return llvm::divideCeil(2 * product.rowAxis().extent * product.columnAxis().extent *
                              product.contractedAxis().extent,
                          gpu.matrixFlops);
}

int64_t LoopCosts::cyclesToCopy(simt::SlotType slot) const {
  return llvm::divideCeil(bytesOfSlot(slot), gpu.copyBytes);
}

} // namespace nautilus

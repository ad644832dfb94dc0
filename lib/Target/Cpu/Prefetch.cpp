// While a block's nests compute on one box of a tensor, they ask for the box that the same load will read
// next, at an even pace. The hardware's prefetchers follow only what is being read, and stop at each page, so
// without this the memory would idle during the arithmetic, and the arithmetic during the reads.
#include "Emitter.h"

#include "nautilus/Analysis/Program.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace nautilus::cpu {
namespace {

constexpr int64_t kLinesAtOnce = 8;
/// A nest that takes less of its block's time than this is not slowed to prefetch.
constexpr double kLeastShare = 0.07;
/// Progress through a block counts up to 2^this, a little ahead of time.
constexpr int kProgressBits = 30;
constexpr double kHaste = 1.1;

double cyclesOf(const Nest &nest, int64_t lanes) {
  return pointsOf(nest.axes) / lanes * (isa<tile::DotOp>(nest.op) ? 0.5 : 0.5 + nest.cone.cost / 4.0);
}

double cyclesOfCopy(Value tile, int64_t lanes) { return 2 * pointsOf(tile::axesOf(tile)) / lanes; }

} // namespace

double Emitter::typicalBytesOf(Expr tensor) const {
  double bytes = bytesOf(tensor.element());
  for (Expr extent : tensor.shape())
    bytes *= typicalValue(extent, program);
  return bytes;
}

/// A scalar with other values for the counters. What does not follow from those alone keeps its own value, or
/// is null if it has none yet.
Value Emitter::recompute(Value scalar, DenseMap<Value, Value> &known) {
  if (auto found = known.find(scalar); found != known.end())
    return found->second;
  Operation *op = scalar.getDefiningOp();
  if (!isa_and_nonnull<tile::MapOp, tile::CastOp, tile::LoadOp, tile::SizeOp, arith::ConstantOp>(op))
    return scalars.lookup(scalar);
  auto present =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return scalars.lookup(operand); });
  auto changed =
      llvm::map_to_vector(op->getOperands(), [&](Value operand) { return recompute(operand, known); });
  Value result = scalars.lookup(scalar);
  if ((!result || present != changed) && !llvm::is_contained(changed, Value())) {
    auto bind = [&](ArrayRef<Value> values) {
      for (auto [operand, value] : llvm::zip_equal(op->getOperands(), values))
        scalars[operand] = value;
    };
    Scope scope;
    bind(changed);
    result = compute(op, {}, scope);
    bind(present);
  }
  return known[scalar] = result;
}

/// The counters of the loops around a load, and the task, at the load's next run. They turn like an odometer.
/// A second pass over a tensor finds it in the cache, and so looks to the next task instead.
DenseMap<Value, Value> Emitter::nextCounters(tile::LoadOp load) {
  bool isFirstPass =
      firstReads.try_emplace(load.getTensor(), load->getBlock()).first->second == load->getBlock();
  DenseMap<Value, Value> next;
  Number carry = code.truth(true);
  for (auto loop = load->getParentOfType<scf::ForOp>(); loop && isFirstPass;
       loop = loop->getParentOfType<scf::ForOp>()) {
    Number now = code.of(scalars.at(loop.getInductionVar())),
           stepped = now + code.of(scalars.at(loop.getStep()));
    Number wraps = stepped >= code.of(scalars.at(loop.getUpperBound()));
    next[loop.getInductionVar()] =
        select(carry, select(wraps, code.of(scalars.at(loop.getLowerBound())), stepped), now);
    carry = carry & wraps;
  }
  Value task = kernel.getBody()->getArgument(0);
  next[task] = code.of(scalars.at(task)) + carry.resize(64, false);
  return next;
}

std::optional<Memory> Emitter::nextBox(tile::LoadOp load) {
  const Tensor &tensor = tensorOf(load.getTensor());
  Memory box{nullptr, tensor.element, {}, {}, cast<StringAttr>(load.getAlong().getValue().back())};
  if (box.unit.empty() || !isConstantIntValue(tensor.strides.back(), 1) ||
      typicalBytesOf(load.getTensor()) <= plan.cpu.l2Bytes)
    return std::nullopt;
  DenseMap<Value, Value> known = nextCounters(load);
  Number elements = code.index(0);
  for (auto [given, name, stride] : llvm::zip_equal(load.getOffsets(), load.getAlong(), tensor.strides)) {
    Value offset = recompute(given, known);
    if (!offset)
      return std::nullopt;
    elements = elements + code.of(convert(offset, elementOfValue(given), Element::I64)) * code.of(stride);
    if (std::optional<Axis> axis = tile::findAxis(tile::axesOf(load), cast<StringAttr>(name))) {
      box.axes.push_back(*axis);
      box.strides.push_back(stride);
    }
  }
  box.pointer = code.advance(tensor.pointer, tensor.element, elements);
  return box;
}

Prefetcher Emitter::startPrefetcher(Block &block) {
  auto newCounter = [&] {
    Value counter = LLVM::AllocaOp::create(entry, scratch.getType(), entry.getI64Type(), entry.index(1), 8);
    code.store(code.index(0), counter);
    return counter;
  };
  Prefetcher started;
  for (const Nest &nest : plan.getNests())
    started.cycles += nest.op->getBlock() == &block ? cyclesOf(nest, plan.lanes) : 0;
  // A block with loops inside spends its time there.
  if (!block.getOps<scf::ForOp>().empty())
    return started;
  for (auto load : block.getOps<tile::LoadOp>()) {
    if (!isView(load))
      continue;
    started.cycles += plan.copiesOf(load).size() * cyclesOfCopy(load, plan.lanes);
    if (std::optional<Memory> box = nextBox(load))
      started.streams.push_back({*box, newCounter()});
  }
  if (!started.streams.empty())
    started.progress = newCounter();
  return started;
}

void Emitter::paceBy(Operation *op) {
  double cycles = 0;
  for (const Nest &nest : prefetcher.progress ? plan.getNests() : ArrayRef<Nest>())
    if (nest.op == op || (nest.op->getNumResults() == 1 && plan.keptBy(nest.op->getResult(0)) == op))
      cycles += cyclesOf(nest, plan.lanes);
  prefetcher.share = cycles / prefetcher.cycles;
}

void Emitter::paceByCopyOf(Value tile) {
  prefetcher.share = cyclesOfCopy(tile, plan.lanes) / prefetcher.cycles;
}

bool Emitter::isPrefetching() const { return prefetcher.progress && prefetcher.share >= kLeastShare; }

void Emitter::prefetch(double share) {
  if (!isPrefetching())
    return;
  Number progress = code.of(code.load(prefetcher.progress, Element::I64, false)) +
                    std::ceil(std::ldexp(kHaste * share * prefetcher.share, kProgressBits));
  code.store(progress, prefetcher.progress);
  for (auto &[box, counter] : prefetcher.streams) {
    // Each step takes one of the equal pieces of a row.
    int64_t rowLines = llvm::divideCeil(box.axes.back().extent * bytesOf(box.element), kLineBytes);
    int64_t pieces = llvm::divideCeil(rowLines, kLinesAtOnce), lines = llvm::divideCeil(rowLines, pieces);
    ArrayRef<Axis> rows = ArrayRef(box.axes).drop_back();
    int64_t steps = pieces * static_cast<int64_t>(pointsOf(rows));
    Number due = atMost(progress * steps >> kProgressBits, steps);
    Value done = code.load(counter, Element::I64, false);
    code.store(due, counter);
    code.loop(done, due, 1, [&, &box = box](Number rest) {
      auto takeDigit = [&](int64_t radix) {
        Number whole = std::exchange(rest, rest.make<arith::DivUIOp>(rest, code.index(radix)));
        return whole - rest * radix;
      };
      Point point;
      point[box.unit] = {takeDigit(pieces) * (lines * kLineBytes / bytesOf(box.element))};
      for (Axis axis : llvm::reverse(rows))
        point[axis.name] = {axis == rows.front() ? rest : takeDigit(axis.extent)};
      Value first = addressOf(box, point);
      for (int64_t line = 0; line < lines; ++line)
        LLVM::Prefetch::create(code, code.advance(first, Element::I8, code.index(line * kLineBytes)),
                               /*write=*/0, /*locality=*/3, /*data=*/1);
    });
  }
}

} // namespace nautilus::cpu

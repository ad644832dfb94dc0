#include "TaskTrace.h"

#include "nautilus/Analysis/Program.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace nautilus {

TaskTrace::TaskTrace(tile::KernelOp kernel, int64_t task)
    : program(kernel->getParentOfType<ProgramOp>()), task(task) {
  known[kernel.getBody()->getArgument(0)] = {double(task), double(task)};
}

double TaskTrace::tripsOf(scf::ForOp loop) {
  constexpr double kUnknownTrips = 16;
  double trips = std::ceil((valueOf(loop.getUpperBound()).high - valueOf(loop.getLowerBound()).low) /
                           valueOf(loop.getStep()).low);
  return std::isfinite(trips) ? std::max(0.0, trips) : kUnknownTrips;
}

llvm::hash_code TaskTrace::originOf(ValueRange offsets) {
  llvm::hash_code hash = 0;
  for (Value offset : offsets) {
    double low = valueOf(offset).low;
    hash = llvm::hash_combine(hash, std::isfinite(low) ? llvm::bit_cast<int64_t>(low + 0.0) : task);
  }
  return hash;
}

TaskTrace::Interval TaskTrace::valueOf(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Interval interval = isa<IntegerType>(tile::elementTypeOf(value)) ? compute(value) : Interval();
  if (std::isnan(interval.low) || std::isnan(interval.high))
    interval = {};
  return known[value] = interval;
}

TaskTrace::Interval TaskTrace::compute(Value value) {
  auto point = [](double number) { return Interval{number, number}; };
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return point(valueOf(loop.getLowerBound()).low);
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return point(value.getType().isInteger(1) ? *constant != 0 : *constant);
  Operation *op = value.getDefiningOp();
  if (auto size = dyn_cast_or_null<tile::SizeOp>(op))
    return point(typicalValue(size.getSize(), program));
  if (auto map = dyn_cast_or_null<tile::MapOp>(op))
    return apply(map);
  if (isa_and_nonnull<tile::IotaOp>(op))
    return {0, tile::axesOf(value).front().extent - 1.0};
  if (auto reduce = dyn_cast_or_null<tile::ReduceOp>(op); reduce && reduce.getReduction() >= Kind::MaxOf)
    return valueOf(reduce.getInput());
  return isa_and_nonnull<tile::CastOp, tile::BroadcastOp>(op) ? valueOf(op->getOperand(0)) : Interval();
}

TaskTrace::Interval TaskTrace::apply(tile::MapOp map) {
  Interval a = valueOf(map.getInputs().front()), b = valueOf(map.getInputs().back());
  auto hull = [](std::initializer_list<double> ends) { return Interval{std::min(ends), std::max(ends)}; };
  auto truth = [](bool always, bool never) { return Interval{double(always), double(!never)}; };
  switch (map.getFunction()) {
  case Kind::Add:
    return {a.low + b.low, a.high + b.high};
  case Kind::Sub:
    return {a.low - b.high, a.high - b.low};
  case Kind::Neg:
    return {-a.high, -a.low};
  case Kind::Mul:
    return hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  case Kind::FloorDiv:
    return b.isPoint() && b.low > 0 ? Interval{std::floor(a.low / b.low), std::floor(a.high / b.low)}
                                    : Interval();
  case Kind::Mod:
    if (!b.isPoint() || b.low <= 0)
      return {};
    return a.isPoint() ? hull({a.low - std::floor(a.low / b.low) * b.low}) : Interval{0, b.low - 1};
  case Kind::Min:
  case Kind::And:
    return {std::min(a.low, b.low), std::min(a.high, b.high)};
  case Kind::Max:
  case Kind::Or:
    return {std::max(a.low, b.low), std::max(a.high, b.high)};
  case Kind::Not:
    return {1 - a.high, 1 - a.low};
  case Kind::Less:
    return truth(a.high < b.low, a.low >= b.high);
  case Kind::LessEqual:
    return truth(a.high <= b.low, a.low > b.high);
  case Kind::Where: {
    Interval then = valueOf(map.getInputs()[1]);
    return !a.isPoint() ? hull({then.low, then.high, b.low, b.high}) : a.low != 0 ? then : b;
  }
  default:
    return {};
  }
}

} // namespace nautilus

#include "nautilus/Analysis/IntegerFacts.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Simt/Ops.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace nautilus {

using Wide = __int128;

/// A grid has fewer than 2^31 tasks.
static constexpr IntegerFact kAnyTask = {0, INT32_MAX};

/// Arithmetic wraps, so a range that leaves 64 bits says nothing. The low bits survive.
static IntegerFact spanning(std::initializer_list<Wide> corners, int trailingZeros) {
  auto [least, most] = std::minmax(corners);
  trailingZeros = std::min(trailingZeros, 64);
  if (least < INT64_MIN || most > INT64_MAX)
    return {.trailingZeros = trailingZeros};
  return {int64_t(least), int64_t(most), trailingZeros};
}

static IntegerFact either(IntegerFact a, IntegerFact b) {
  return spanning({a.least, a.most, b.least, b.most}, std::min(a.trailingZeros, b.trailingZeros));
}

static IntegerFact anyOf(Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits == 1 || type.isUnsignedInteger())
    return {0, int64_t(llvm::maxUIntN(bits))};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

IntegerFact IntegerFacts::of(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  IntegerFact fact = derive(value);
  return known[value] = fact;
}

IntegerFact IntegerFacts::derive(Value value) {
  Type type = tile::elementTypeOf(value);
  if (!type.isInteger())
    return {};
  if (!type.isInteger(64))
    return anyOf(type);
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return {constant.getSExtValue(), constant.getSExtValue(), int(constant.countr_zero())};
  // MLIR finds the owner of any argument of the body, the carried values too.
  if (auto loop = scf::getForInductionVarOwner(value); loop && value == loop.getInductionVar()) {
    IntegerFact begin = of(loop.getLowerBound()), end = of(loop.getUpperBound());
    return spanning({begin.least, std::max<Wide>(begin.least, Wide(end.most) - 1)},
                    std::min(begin.trailingZeros, of(loop.getStep()).trailingZeros));
  }
  Operation *op = value.getDefiningOp();
  if (!op)
    return isa<tile::KernelOp>(value.getParentBlock()->getParentOp()) ? kAnyTask : IntegerFact{};
  if (isa<simt::PeerTaskOp>(op))
    return kAnyTask;
  if (auto size = dyn_cast<tile::SizeOp>(op); size && size.getSize().is(Kind::Size))
    return aligned ? IntegerFact{1, kLargestAlignedSize} : IntegerFact{0, INT64_MAX};
  if (auto iota = dyn_cast<tile::IotaOp>(op))
    return {0, tile::axesOf(value).front().extent - 1};
  if (isa<tile::CastOp, tile::BroadcastOp>(op))
    return of(op->getOperand(0));
  if (auto reduce = dyn_cast<tile::ReduceOp>(op))
    if (reduce.getReduction() == Kind::MaxOf || reduce.getReduction() == Kind::MinOf)
      return of(reduce.getInput());
  auto map = dyn_cast<tile::MapOp>(op);
  return map ? deriveMap(map) : IntegerFact{};
}

/// The d of `x - x floordiv d * d`, which is how a remainder is taken where the quotient is needed too.
static Value divisorOfRemainder(tile::MapOp map) {
  auto product = map.getInputs().back().getDefiningOp<tile::MapOp>();
  if (map.getFunction() != Kind::Sub || !product || product.getFunction() != Kind::Mul)
    return {};
  auto quotient = product.getInputs().front().getDefiningOp<tile::MapOp>();
  Value divisor = product.getInputs().back();
  bool matches = quotient && quotient.getFunction() == Kind::FloorDiv &&
                 llvm::equal(quotient.getInputs(), std::array{map.getInputs().front(), divisor});
  return matches ? divisor : Value();
}

IntegerFact IntegerFacts::deriveMap(tile::MapOp map) {
  IntegerFact a = of(map.getInputs().front()), b = of(map.getInputs().back());
  Kind function = map.getFunction();
  if (Value divisor = divisorOfRemainder(map); divisor && of(divisor).least > 0)
    std::tie(function, b) = std::pair(Kind::Mod, of(divisor));
  Wide low = a.least, high = a.most;
  int common = std::min(a.trailingZeros, b.trailingZeros);
  bool byPowerOfTwo = b.least == b.most && b.least > 0 && llvm::isPowerOf2_64(b.least);
  switch (function) {
  case Kind::Add:
    return spanning({low + b.least, high + b.most}, common);
  case Kind::Sub:
    return spanning({low - b.most, high - b.least}, common);
  case Kind::Neg:
    return spanning({-low, -high}, common);
  case Kind::Mul:
    return spanning({low * b.least, low * b.most, high * b.least, high * b.most},
                    a.trailingZeros + b.trailingZeros);
  case Kind::Min:
    return {std::min(a.least, b.least), std::min(a.most, b.most), common};
  case Kind::Max:
    return {std::max(a.least, b.least), std::max(a.most, b.most), common};
  case Kind::Where:
    return either(of(map.getInputs()[1]), b);
  case Kind::FloorDiv:
    if (b.least <= 0)
      return b.least == 0 ? spanning({low, high, 0}, 0) : IntegerFact{};
    return spanning({llvm::divideFloorSigned(a.least, b.least), llvm::divideFloorSigned(a.least, b.most),
                     llvm::divideFloorSigned(a.most, b.least), llvm::divideFloorSigned(a.most, b.most)},
                    byPowerOfTwo ? std::max(0, a.trailingZeros - b.trailingZeros) : 0);
  case Kind::Mod:
    if (b.least < 0)
      return {.trailingZeros = common};
    return {0, std::max<int64_t>(0, a.least >= 0 ? std::min(a.most, b.most - 1) : b.most - 1), common};
  default:
    return {};
  }
}

} // namespace nautilus

// Splits a loop when its kernel has too few tasks for the device, and the time that idle processors lose is
// well above that of another launch and of the partial results' trip through memory.
#include "FusionCosts.h"

#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Scheduler/Fusion.h"
#include "nautilus/Scheduler/Roles.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

static constexpr double kStretch = 128, kLeastRows = 64, kShortestPiece = 256;
/// A kernel that only streams memory needs several tasks on each processor to keep enough loads in flight.
static constexpr double kStreamsPerProcessor = 4;

static int64_t piecesOf(const Loop &loop, const Kernel &kernel, ProgramOp program) {
  if (kernel.steps)
    return 1;
  Variation variation(kernel);
  Rates rates(program);
  auto extent = [&](Expr index) { return typicalVolume(index, program); };

  DenseSet<Expr> tiled;
  // For a product that waits on another, two groups may share its columns, and then take only 64 rows.
  DenseMap<Expr, double> wide;
  double products = 0, bytes = 0, partialBytes = 0, nested = 1;
  // Threads load and unpack a factor that has few columns to meet, and no copy runs ahead of them.
  bool unpacks = false;
  forEachSum(loop, [&](ArrayRef<Expr> binders, Expr term) {
    std::optional<Sides> sides = sidesOf(factorsOf(term), binders, variation, program);
    if (!sides)
      return;
    tiled.insert_range(ArrayRef({sides->row, sides->column}));
    if (deviceOf(program).gpu && deviceOf(program).gpu->groupProducts && term.contains(Kind::Sum))
      for (auto [rows, columns] :
           {std::pair(sides->row, sides->column), std::pair(sides->column, sides->row)})
        if (isHalvable(columns.bound().asInteger().value_or(0)))
          wide = {{rows, kLeastRows}, {columns, extent(columns)}};
    for (auto [side, other] : {std::pair(&sides->left, sides->column), std::pair(&sides->right, sides->row)})
      unpacks |=
          deviceOf(program).gpu && 2 * extent(other) <= kLeastRows &&
          llvm::any_of(*side, [](const Factor &factor) { return factor.value.domain() == Domain::Int; });
    if (loop.states.size() == 1 && !llvm::equal(binders, loop.indices))
      nested = typicalVolume(binders, program);
    double padding = std::max(1.0, kLeastRows / std::min(extent(sides->row), extent(sides->column)));
    products += typicalVolume(variation.of(term), program) * (deviceOf(program).gpu ? padding : 1);
  });
  DenseSet<Expr> reads;
  for (const State &state : loop.states) {
    reads.insert_range(readsOf(state.term));
    partialBytes += 4 * typicalVolume(variation.of(state.value), program);
  }
  for (Expr read : reads) {
    bytes += typicalVolume(read.freeIndices(), program) * static_cast<double>(bytesOf(read.element()));
    // A task takes a stretch of a parallel index that runs along memory.
    if (!read.subscripts().empty() && dependsOnAny(read, loop.indices))
      tiled.insert(read.subscripts().back());
  }

  double tasks = 1, processors = deviceOf(program).processors * (unpacks ? kStreamsPerProcessor : 1);
  for (Expr index : kernel.parallel)
    tasks *= tiled.contains(index)
                 ? std::ceil(extent(index) / wide.lookup_or(index, unpacks        ? kLeastRows
                                                                   : products > 0 ? rates.tile
                                                                                  : kStretch))
                 : extent(index);
  if (2 * tasks > processors)
    return 1;
  double shortest = loop.indices.size() == 1 ? std::max(1.0, kShortestPiece / nested) : 1;
  double wanted = processors * (products > 0 ? 1 : kStreamsPerProcessor);
  double pieces =
      std::floor(std::min({wanted / tasks, extent(loop.indices[0]) / shortest, bytes / (32 << 10)}));
  if (pieces < 2)
    return 1;

  double work = std::max(products * rates.multiplyAdd, bytes * rates.byte);
  double saved = work * (processors / tasks - std::max(1.0, processors / (tasks * pieces)));
  return saved > 2 * (3 * rates.launch + 2 * pieces * partialBytes * rates.byte)
             ? static_cast<int64_t>(pieces)
             : 1;
}

LogicalResult chooseSplits(ProgramOp program) {
  FusionAttr given = scheduleOf(program).getFusion();
  if (given && given.getSplits())
    return success();
  Builder builder(program.getContext());
  NamedAttrList splits;
  for (const Kernel &kernel : kernelsOf(program)) {
    auto pieces =
        llvm::map_to_vector(kernel.loops, [&](const Loop &loop) { return piecesOf(loop, kernel, program); });
    if (llvm::any_of(pieces, [](int64_t count) { return count > 1; }))
      splits.append(kernel.name, builder.getI64ArrayAttr(pieces));
  }
  decide(program, FusionAttr::get(program.getContext(), given ? given.getStored() : ArrayAttr(),
                                  given ? given.getPasses() : ArrayAttr(),
                                  splits.getDictionary(program.getContext())));
  return success();
}

} // namespace nautilus

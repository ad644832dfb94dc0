#include "GpuTiles.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Scheduler/Tiles.h"

using namespace mlir;

namespace nautilus {

/// As a share of a thread's registers.
static constexpr double kLeastRetreat = 0.03;

/// Tiles for plain arithmetic grow by doubling: along memory first, and then in whatever way still leaves the
/// device enough tasks.
static TileSizes plainTiles(const KernelShape &shape, const Device &device, int retreats) {
  // In elements, for a block of some 256 threads.
  constexpr double kUsualTile = 4096, kLongestWholeRow = 16384, kProductWork = 32768, kLeastTile = 512;
  TileSizes tiles;
  auto tryDoubling = [&](Expr index, double limit) {
    int64_t before = tiles.of(index);
    if (before >= shape.lengths.lookup(index) || shape.pieces.contains(index))
      return false;
    double largest = 1;
    bool fits = true;
    for (const IndexSet &indices : shape.meetings) {
      bool isProduct = !shape.products.empty() &&
                       llvm::count_if(indices, [&](Expr e) { return e == index || tiles.of(e) > 1; }) > 2;
      largest = std::max(largest, tiles.volumeOf(indices));
      fits &= !indices.contains(index) ||
              std::ldexp(2 * tiles.volumeOf(indices), retreats) <= (isProduct ? kProductWork : limit);
    }
    if (llvm::is_contained(shape.parallel, index) && largest >= kLeastTile)
      fits &= tiles.tilesOver(shape.parallel, shape) >= 4 * device.processors;
    if (fits)
      tiles.extents[index] = 2 * before;
    return fits;
  };

  auto indices = llvm::to_vector(llvm::make_first_range(shape.lengths));
  std::reverse(indices.begin(), indices.end());
  llvm::stable_sort(indices,
                    [&](Expr a, Expr b) { return shape.contiguity.lookup(a) > shape.contiguity.lookup(b); });
  if (!shape.products.empty()) {
    // Three indices for each product, as square as they come, with short sums.
    IndexSet chosen;
    for (const KernelShape::Product &product : shape.products) {
      IndexSet left = shape.indicesOf(product.factors[0]), right = shape.indicesOf(product.factors[1]);
      for (auto [inLeft, inRight] : {std::pair(true, false), {false, true}, {true, true}}) {
        auto candidates = llvm::filter_to_vector(indices, [&](Expr index) {
          return left.contains(index) == inLeft && right.contains(index) == inRight &&
                 product.contracted.contains(index) == (inLeft && inRight);
        });
        auto merit = [&](Expr index) {
          return std::pair(chosen.contains(index), std::min<int64_t>(64, shape.lengths.lookup(index)));
        };
        if (!candidates.empty())
          chosen.insert(*llvm::max_element(candidates, [&](Expr a, Expr b) { return merit(a) < merit(b); }));
      }
    }
    for (int64_t extent = 1; extent < 64; extent *= 2)
      for (Expr index : chosen)
        if (llvm::is_contained(shape.parallel, index) || extent < 8)
          tryDoubling(index, kUsualTile);
    return tiles;
  }

  // Each trip of a loop inside a recurrence's step would be waited for, step after step.
  if (shape.isRecurrence)
    std::stable_partition(indices.begin(), indices.end(), [&](Expr index) {
      return !llvm::is_contained(shape.parallel, index) && !shape.pieces.contains(index);
    });
  for (auto [rank, index] : llvm::enumerate(indices)) {
    // A row that fits one tile is read once, however many passes go over it.
    bool isRow = rank == 0 && !llvm::is_contained(shape.parallel, index) && index.bound().isConstant() &&
                 shape.lengths.lookup(index) <= kLongestWholeRow;
    // Leave room for the other side of a transpose.
    bool isShared = rank == 0 && !shape.isRecurrence && indices.size() > 1 &&
                    shape.contiguity.lookup(indices[1]) * 2 > shape.contiguity.lookup(index);
    while (!(isShared && tiles.of(index) >= 64) && tryDoubling(index, isRow ? kLongestWholeRow : kUsualTile))
      ;
  }
  return tiles;
}

TilingAttr gpuTilingFor(KernelOp kernel, int retreats) {
  const Device &device = deviceOf(kernel->getParentOfType<ProgramOp>());
  KernelShape shape(kernel);
  std::optional<TileSizes> matrix = bestMatrixTiles(shape, device, /*load=*/1);
  for (int i = 0; matrix && i < retreats; ++i)
    matrix = bestMatrixTiles(shape, device, matrix->load - kLeastRetreat).value_or(*matrix);
  TileSizes tiles = matrix ? *matrix : plainTiles(shape, device, retreats);

  // Tasks that differ only in their tiles share operands, so they run side by side. The longest start first.
  SmallVector<Expr> order = shape.parallel;
  auto rank = [&](Expr index) { return tiles.countOf(index, shape) == 1 ? 0 : tiles.of(index) == 1 ? 1 : 2; };
  llvm::stable_sort(order, [&](Expr a, Expr b) { return rank(a) < rank(b); });
  bool isGrid = order.size() >= 2 && rank(order.end()[-2]) == 2 && !shape.products.empty();

  Builder b(kernel.getContext());
  NamedAttrList extents;
  for (auto [index, extent] : tiles.extents)
    if (extent > 1)
      extents.append(index.label(), b.getI64IntegerAttr(extent));
  auto namesOf = [&](ArrayRef<Expr> indices) {
    return indices.empty()
               ? ArrayAttr()
               : b.getStrArrayAttr(llvm::map_to_vector(indices, [](Expr e) { return e.label(); }));
  };
  auto reversed = llvm::filter_to_vector(
      order, [&](Expr index) { return rank(index) == 2 && shape.uneven.contains(index); });
  // A wave of tasks is about as tall as it is wide, which asks least of memory.
  int64_t group = 1;
  if (isGrid) {
    double aspect = double(tiles.of(order.back())) / double(tiles.of(order.end()[-2]));
    group = llvm::bit_floor(uint64_t(std::max(1.0, std::sqrt(device.processors * aspect))));
  }
  return TilingAttr::get(b.getContext(), kernel.getSymNameAttr(), extents.getDictionary(b.getContext()),
                         namesOf(order), namesOf(reversed), group);
}

LogicalResult chooseGpuTiles(ProgramOp program) {
  for (auto kernel : program.getOps<KernelOp>())
    if (!tilingOf(program, kernel.getSymName()))
      decide(program, gpuTilingFor(kernel, /*retreats=*/0));
  return success();
}

} // namespace nautilus

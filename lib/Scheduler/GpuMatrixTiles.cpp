// Tiles for kernels with matrix products: every legal choice is tried against a model of the device.
#include "GpuTiles.h"
#include "GpuWarps.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Scheduler/Roles.h"

#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace nautilus {
namespace {

// What the model takes beside the device's rates, in cycles of one processor.
constexpr double kTaskCycles = 1500, kTripCycles = 100, kCacheBytesEachCycle = 56,
                 kInstructionsEachElement = 7;
/// Registers of a thread that hold no tile: addresses, counters and row states. An eighth of all are
/// temporaries.
constexpr int64_t kRegistersBesideTiles = 12, kRegistersForEachRowBlock = 16;
/// Work on a whole accumulator at once needs room of its own, so none is larger.
constexpr int64_t kMostAccumulatorRegisters = 128;

/// A product with its three tiled indices.
struct Oriented {
  const KernelShape::Product *product;
  Expr left, right, columns, contracted;

  int64_t bytes() const { return bytesOf(right.element()); }
};

bool isNarrow(Expr factor, const GpuFacts &gpu) {
  return (factor.is(Kind::Read) || factor.is(Kind::Cast)) && isReal(factor.element()) &&
         bytesOf(factor.element()) <= 2 && (bytesOf(factor.element()) == 2 || gpu.byteProductTerms);
}

bool isElementwiseOnReads(Expr factor) {
  return llvm::none_of(
             llvm::enum_seq_inclusive(Kind::Sum, Kind::Cumsum, llvm::force_iteration_on_noniterable_enum),
             [&](Kind kind) { return factor.contains(kind); }) &&
         !factor.contains(Kind::State);
}

/// Whether there is more to it than a load, perhaps under a mask.
bool isComputed(Expr factor) {
  while (factor.is(Kind::Where) || (factor.is(Kind::Cast) && factor.operand(0).is(Kind::Where)))
    factor = factor.operand(factor.is(Kind::Where));
  return !factor.is(Kind::Read);
}

bool isBox(Expr factor) {
  return factor.is(Kind::Read) && llvm::none_of(factor.subscripts(), [](Expr subscript) {
           return subscript.contains(Kind::Read) && subscript.contains(Kind::FloorDiv);
         });
}

class Search {
public:
  Search(const KernelShape &shape, const Device &device, Expr rows) : shape(shape), device(device) {
    tiles.rows = rows;
  }

  void improve(std::optional<TileSizes> &best, double &leastCycles, double mostLoad) {
    for (const KernelShape::Product &product : shape.products)
      if (!orient(product))
        return;
    if (!isLayoutPossible())
      return;
    for (auto [index, length] : shape.lengths)
      if (!tiled.contains(index) && !llvm::is_contained(shape.parallel, index) &&
          !shape.pieces.contains(index) && fitsBesideProducts(index))
        tiles.extents[index] = std::min<int64_t>(llvm::PowerOf2Ceil(length), 32);
    enumerate(tiled.getArrayRef(), [&] {
      if (std::optional<double> cycles = predictCycles();
          cycles && *cycles < leastCycles && tiles.load <= mostLoad)
        std::tie(best, leastCycles) = std::pair(tiles, *cycles);
    });
  }

private:
  /// One that is tiled already, or else one that is contiguous somewhere, or else the longest.
  template <typename Indices>
  Expr mostUseful(Indices indices) const {
    auto merit = [&](Expr index) {
      int64_t length = shape.lengths.lookup(index);
      return std::tuple(tiled.contains(index), length >= simt::kProductStep, shape.contiguity.lookup(index),
                        length);
    };
    auto found = llvm::max_element(indices, [&](Expr a, Expr b) { return merit(a) < merit(b); });
    return found == indices.end() ? Expr() : *found;
  }

  bool orient(const KernelShape::Product &product) {
    Expr left = product.factors[0], right = product.factors[1];
    if (shape.indicesOf(right).contains(tiles.rows))
      std::swap(left, right);
    IndexSet ofLeft = shape.indicesOf(left), onlyRight = shape.indicesOf(right);
    if (!isNarrow(left, *device.gpu) || !isNarrow(right, *device.gpu) || left.element() != right.element() ||
        !isElementwiseOnReads(right) || !ofLeft.contains(tiles.rows) || onlyRight.contains(tiles.rows))
      return false;
    onlyRight.set_subtract(ofLeft);
    onlyRight.set_subtract(shape.pieces);
    if (!product.isNested)
      onlyRight.set_subtract(product.repeats);
    Oriented oriented{&product, left, right, mostUseful(onlyRight), mostUseful(product.contracted)};
    if (!oriented.columns)
      return false;
    tiled.insert_range(ArrayRef{tiles.rows, oriented.columns, oriented.contracted});
    heldAsColumns.insert(oriented.columns);
    if (!isElementwiseOnReads(left))
      heldAsColumns.insert(oriented.contracted);
    products.push_back(oriented);
    return true;
  }

  static int64_t countIn(const IndexSet &indices, const IndexSet &among) {
    return llvm::count_if(indices, [&](Expr index) { return among.contains(index); });
  }

  /// The rules of `planMatrixProducts`, before there are tiles. Also finds the reads that go into registers
  /// whole.
  bool isLayoutPossible() {
    constexpr size_t kMostTiledIndices = 8;
    SetVector<Expr> inRegisters(shape.roots.begin(), shape.roots.end());
    for (size_t i = 0; i < inRegisters.size(); ++i) {
      Expr expr = inRegisters[i];
      auto *product = llvm::find_if(products, [&](const Oriented &each) {
        return expr.is(Kind::Mul) && expr.operands() == ArrayRef(each.product->factors);
      });
      IndexSet indices = shape.indicesOf(expr);
      if (product != products.end()) {
        if (countIn(indices, tiled) != 3 || countIn(shape.indicesOf(product->left), tiled) != 2 ||
            countIn(shape.indicesOf(product->right), tiled) != 2)
          return false;
        if (!isElementwiseOnReads(product->left))
          inRegisters.insert(product->left);
        continue;
      }
      if (countIn(indices, heldAsColumns) > 1 || countIn(indices, tiled) > 2)
        return false;
      if (expr.is(Kind::Read) && countIn(indices, heldAsColumns) &&
          !llvm::set_is_subset(indices, IndexSet(llvm::from_range, shape.parallel)))
        readWhole.push_back(indices);
      inRegisters.insert_range(expr.operands());
    }
    return tiled.size() <= kMostTiledIndices && llvm::all_of(shape.stores, [&](const IndexSet &indices) {
             return countIn(indices, heldAsColumns) <= 1;
           });
  }

  /// Whether an index outside the products can have a tile without making a third axis of something.
  bool fitsBesideProducts(Expr index) const {
    return llvm::none_of(shape.meetings, [&](const IndexSet &indices) {
      return indices.contains(index) && llvm::count_if(indices, [&](Expr other) {
                                          return tiled.contains(other) || tiles.of(other) > 1;
                                        }) > 1;
    });
  }

  /// Columns too wide for one group, of a product whose left factor is dear to work out for each tile of
  /// them.
  bool mayBeHalved(Expr index) const {
    const int64_t length = shape.lengths.lookup(index);
    return device.gpu->groupProducts && index.bound().isConstant() && isHalvable(length) &&
           llvm::any_of(products, [&](const Oriented &product) {
             return product.columns == index && !product.product->isNested &&
                    !isElementwiseOnReads(product.left);
           });
  }

  /// Whether a tile of one read is the first columns of a tile of another.
  bool isPartOf(Expr factor, Expr other) const {
    if (!isBox(factor) || !isBox(other) || factor.tensor() != other.tensor() || factor.subscripts().empty() ||
        factor.subscripts().drop_back() != other.subscripts().drop_back())
      return false;
    Expr own = factor.subscripts().back(), whole = other.subscripts().back();
    return own.is(Kind::Index) && whole.is(Kind::Index) && own.bound().isConstant() &&
           whole.bound().isConstant() && tiles.countOf(own, shape) == 1 && tiles.countOf(whole, shape) == 1 &&
           tiles.of(own) <= tiles.of(whole) && tiles.of(own) % 64 == 0 && tiles.of(whole) % 64 == 0;
  }

  /// A tile that does not run along its tensor's last dimension uses one element of each sector.
  double wasteOf(Expr factor) const {
    constexpr double kSectorBytes = 32;
    const bool isScattered = factor.is(Kind::Read) && !factor.subscripts().empty() &&
                             !countIn(shape.indicesOf(factor.subscripts().back()), tiled);
    return isScattered ? kSectorBytes / double(bytesOf(factor.element())) : 1;
  }

  SmallVector<int64_t> extentsFor(Expr index) const {
    constexpr int64_t kLongestWholeContraction = 1024;
    int64_t unit = index == tiles.rows ? simt::kGroupRows : simt::kProductStep;
    for (const Oriented &product : products)
      if (product.contracted == index)
        unit = std::max(unit, simt::productStepOf(product.bytes()));
    int64_t whole = llvm::alignTo(shape.lengths.lookup(index), unit);
    bool onlyPowersOfTwo = shape.trimmed.contains(index) || shape.uneven.contains(index) || tiled.size() > 4;
    // Threads transpose such a factor, and share a power of two evenly.
    onlyPowersOfTwo |= llvm::any_of(products, [&](const Oriented &product) {
      return product.contracted == index && product.bytes() == 1 && !isElementwiseOnReads(product.left);
    });
    SmallVector<int64_t> extents;
    if (index != tiles.rows && !heldAsColumns.contains(index)) {
      if (index.bound().isConstant() && !shape.trimmed.contains(index) && whole <= kLongestWholeContraction)
        extents.push_back(whole);
      extents.push_back(std::min<int64_t>(4 * unit, llvm::PowerOf2Ceil(whole)));
      if (!device.gpu->groupProducts && whole > 2 * unit)
        extents.push_back(2 * unit);
      return extents;
    }
    if (mayBeHalved(index))
      extents.push_back(whole);
    int64_t largest =
        std::min<int64_t>(onlyPowersOfTwo ? llvm::PowerOf2Ceil(whole) : whole, simt::kMostColumns);
    // Along memory, whole panels of the widest swizzle.
    int64_t step = shape.contiguity.lookup(index) > 0 ? 64 : unit;
    // Threads copy a tile, and share a power of two evenly.
    onlyPowersOfTwo |= !device.gpu->groupProducts && largest != whole;
    for (int64_t extent = largest; extent >= unit; extent -= unit)
      if (onlyPowersOfTwo ? llvm::isPowerOf2_64(extent) : extent == whole || extent % step == 0)
        extents.push_back(extent);
    return extents;
  }

  void enumerate(ArrayRef<Expr> open, function_ref<void()> judge) {
    if (open.empty())
      return judge();
    for (int64_t extent : extentsFor(open.front())) {
      tiles.extents[open.front()] = extent;
      enumerate(open.drop_front(), judge);
    }
  }

  /// Whether a factor is fetched again on each trip, not once for the task.
  bool isStreamed(Expr factor, const Oriented &product) const {
    return llvm::any_of(product.product->repeats, [&](Expr index) {
      return factor.dependsOn(index) && (tiles.countOf(index, shape) > 1 || !index.bound().isConstant() ||
                                         shape.trimmed.contains(index));
    });
  }

  /// As `predictCycles`, where each warp issues its own products and several blocks share a processor.
  std::optional<double> predictCyclesOfWarps() {
    constexpr double kSharedBytesEachCycle = 128;
    const GpuFacts &gpu = *device.gpu;
    ProductDemand demand{.rows = tiles.of(tiles.rows)};
    double rows = double(demand.rows), matrix = 0, arithmetic = 0, traffic = 0, fixed = kTaskCycles;
    double leftBytes = 0, rightBytes = 0, computed = 0, mostTrips = 1;
    SmallVector<Expr> fetched;
    for (const Oriented &product : products) {
      double columns = tiles.of(product.columns), contracted = tiles.of(product.contracted);
      double trips = tiles.tilesOver(product.product->repeats, shape);
      bool isChained = !isElementwiseOnReads(product.left),
           leftIsShared = !isChained && (gpu.asyncCopies || isStreamed(product.left, product));
      demand.chained |= isChained;
      demand.wordsEachRow += int64_t(columns + (leftIsShared || isChained ? 0 : contracted / 2));
      mostTrips = std::max(mostTrips, trips);
      double bytes = double(product.bytes());
      matrix += trips * bytes * rows * columns * contracted / gpu.matrixFlops;
      arithmetic += trips * kTripCycles;
      rightBytes += trips * bytes * columns * contracted;
      leftBytes += leftIsShared ? trips * bytes * rows * contracted : 0;
      double passes =
          product.product->isNested ? trips / tiles.tilesOver(product.product->contracted, shape) : 1;
      (product.product->isNested ? arithmetic : fixed) +=
          passes * rows * (columns + 24) * kInstructionsEachElement / gpu.arithmeticLanes;
      for (Expr factor : {product.left, product.right}) {
        if ((factor == product.left && !leftIsShared) || llvm::is_contained(fetched, factor))
          continue;
        fetched.push_back(factor);
        double size = double(product.bytes()) * tiles.volumeOf(factor.freeIndices());
        bool streamed = isStreamed(factor, product);
        (streamed ? demand.slotBytes : demand.onceBytes) += llvm::alignTo(int64_t(size), kBufferAlignment);
        traffic += size * wasteOf(factor) * (streamed ? trips : 1);
        computed += streamed && !isBox(factor) ? size / 2 : 0;
      }
    }
    WarpPlan plan = planWarps(demand, gpu);
    double threads = double(plan.warps * gpu.warpLanes),
           registers = double(plan.registers) + computed / threads;
    for (const IndexSet &indices : readWhole)
      registers += tiles.volumeOf(indices) / (indices.contains(tiles.rows) ? threads : 2);
    tiles.load = registers / gpu.registersPerThread;
    if (plan.sharedBytes + kSharedReserve > gpu.sharedBytes)
      return std::nullopt;

    double waves = std::ceil(tiles.tilesOver(shape.parallel, shape) / device.processors);
    double resident = std::min(waves, double(plan.residentBlocks));
    if (plan.slots == 1 && !demand.chained)
      fixed += mostTrips * gpu.memoryLatency;
    // The units work side by side, the better the more warps each scheduler has to choose from.
    double shared = (double(plan.warps) * rightBytes + leftBytes + traffic) / kSharedBytesEachCycle;
    double busiest = std::max({matrix, arithmetic, shared, traffic / gpu.copyBytes});
    double rest = matrix + arithmetic + shared + traffic / gpu.copyBytes - busiest;
    return waves * (fixed / resident + busiest + rest / (resident * double(plan.warps) / 2));
  }

  /// Sets the tiles' load. Nothing if they do not fit shared memory or an instruction.
  std::optional<double> predictCycles() {
    const GpuFacts &gpu = *device.gpu;
    if (!gpu.groupProducts)
      return predictCyclesOfWarps();
    const bool halves = llvm::any_of(
        products, [&](const Oriented &product) { return tiles.of(product.columns) > simt::kMostColumns; });
    if (halves && tiles.of(tiles.rows) != simt::kGroupRows)
      return std::nullopt;
    // Two groups that share rows work as if each had its own, and half of the widest columns.
    int64_t rows = tiles.of(tiles.rows) * (1 + halves), groups = groupsForRows(rows),
            threads = groups * simt::kGroupWarps * simt::kWarpLanes;
    bool chained = llvm::any_of(products, [](const Oriented &product) { return product.product->isNested; });
    double registers = 0, staged = 0, bytes = kSharedReserve;
    double matrix = 0, arithmetic = 0, traffic = 0, fixed = kTaskCycles;
    SmallVector<Expr> fetched;
    for (const Oriented &product : products) {
      double columns = tiles.of(product.columns), contracted = tiles.of(product.contracted);
      columns /= columns > simt::kMostColumns ? 2 : 1;
      double area = rows * columns;
      double trips = tiles.tilesOver(product.product->repeats, shape);
      bool leftIsShared = isElementwiseOnReads(product.left);
      registers += (area + (leftIsShared ? 0 : rows * contracted / 2)) / threads;
      if (area / threads > kMostAccumulatorRegisters || columns > mostColumnsFor(groups, gpu))
        return std::nullopt;
      // An instruction is held up by its arithmetic, or by its factors' way out of shared memory.
      double cycles = std::max(2.0 * simt::kGroupRows * simt::kProductStep * columns / gpu.matrixFlops,
                               (columns + leftIsShared * simt::kGroupRows) * simt::kProductStep * 2 / 128) +
                      2;
      matrix += trips * (kTripCycles + cycles * (double(rows) / simt::kGroupRows) *
                                           (contracted / double(simt::productStepOf(product.bytes()))));
      double passes =
          product.product->isNested ? trips / tiles.tilesOver(product.product->contracted, shape) : 1;
      (product.product->isNested ? arithmetic : fixed) +=
          passes * (area + 48 * rows) * kInstructionsEachElement / gpu.arithmeticLanes;
      for (Expr factor : {product.left, product.right}) {
        if (!isElementwiseOnReads(factor) ||
            llvm::any_of(fetched, [&](Expr other) { return other == factor || isPartOf(factor, other); }))
          continue;
        fetched.push_back(factor);
        double size = double(product.bytes()) * tiles.volumeOf(factor.freeIndices());
        bool streamed = isStreamed(factor, product);
        bytes += llvm::alignTo(int64_t(size), kBufferAlignment) * (!streamed ? 1 : chained ? 2 : 4);
        traffic += size * wasteOf(factor) * (streamed ? trips : 1) / kCacheBytesEachCycle;
        // A factor that threads must compute passes through their registers.
        if (streamed && (!isBox(factor) || wasteOf(factor) > 1)) {
          staged = std::max(staged, size / 2 / threads);
          arithmetic +=
              isComputed(factor) ? trips * size * kInstructionsEachElement / 4 / gpu.arithmeticLanes : 0;
        }
      }
    }
    // Four lanes share a row of columns, and each element of it comes with an address or a test.
    for (const IndexSet &indices : readWhole)
      registers += tiles.volumeOf(indices) / (indices.contains(tiles.rows) ? threads : 2);
    int64_t budget =
        std::min<int64_t>(gpu.registersPerThread, llvm::alignDown((gpu.registers / 128 - 24) / groups, 8));
    int64_t rowBlocks = rows / (groups * simt::kGroupRows);
    registers += staged + kRegistersBesideTiles + double(budget) / 8 +
                 kRegistersForEachRowBlock * (rowBlocks - shape.trimmed.empty());
    tiles.load = registers / double(budget);
    if (bytes > gpu.sharedBytes)
      return std::nullopt;
    // With no room to drain them through, results leave in half-filled sectors.
    if (bytes + groups * simt::kGroupWarps * kLeastDrainBytes > gpu.sharedBytes)
      fixed += 2 * kTaskCycles;
    // One group has no other to hide its arithmetic behind.
    // Nor is a loop pipelined that holds another.
    bool holdsLoop = llvm::any_of(products, [&](const Oriented &product) {
      return product.product->isNested && tiles.countOf(product.contracted, shape) > 1;
    });
    double busy = groups == 1 || holdsLoop
                      ? matrix + arithmetic
                      : std::max(matrix, arithmetic) + std::min(matrix, arithmetic) / (2 * groups);
    double waves = std::ceil(tiles.tilesOver(shape.parallel, shape) / device.processors);
    return waves * (fixed + std::max(busy, traffic) + std::min(busy, traffic) / 8);
  }

  const KernelShape &shape;
  const Device &device;
  TileSizes tiles;
  SmallVector<Oriented> products;
  IndexSet tiled, heldAsColumns;
  SmallVector<IndexSet> readWhole;
};

} // namespace

std::optional<TileSizes> bestMatrixTiles(const KernelShape &shape, const Device &device, double load) {
  std::optional<TileSizes> best;
  double leastCycles = INFINITY;
  if (shape.products.empty())
    return best;
  // As in planMatrixProducts, rows lie along a result's last dimension only if nothing else will do, or the
  // others would be mostly padding.
  auto isPadded = [&] {
    return device.gpu->groupProducts && 2 * shape.lengths.lookup(best->rows) <= simt::kGroupRows;
  };
  for (bool alongResult : {false, true})
    for (Expr rows : shape.parallel)
      if (shape.storedAlong.contains(rows) == alongResult && !(alongResult && best && !isPadded()))
        Search(shape, device, rows).improve(best, leastCycles, load);
  return best;
}

} // namespace nautilus

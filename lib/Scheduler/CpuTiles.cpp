// Tile extents for a CPU. A model counts the cycles of a kernel's operations, with idle lanes, overhanging
// tiles, repeated work and memory traffic, and one extent at a time is changed while that helps.
#include "nautilus/Analysis/LinearForm.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Scheduler/Tiles.h"

#include <cmath>

using namespace mlir;

namespace nautilus {
namespace {

using Indices = llvm::SmallSetVector<Expr, 6>;
using Extents = llvm::SmallMapVector<Expr, int64_t, 8>;

// In cycles.
constexpr double kOperationCost = 4, kAcrossLanesCost = 10, kGatheredElementCost = 1.5, kLoadCost = 0.4,
                 kTransposedElementCost = 0.6, kSecondThreadCost = 20000;
constexpr double kBytesPerCycle = 16, kCachedBytesPerCycle = 64, kRowStartBytes = 32;
constexpr int64_t kLargestExtent = 4096, kLargestSplitExtent = 256;
/// However large the cache, a thread's tiles should stay within what is not reported as workspace.
constexpr double kMostScratchBytes = 3 << 20;
/// A mask is taken to leave a band no wider than this.
constexpr double kMaskedWidth = 1024;

/// An operation on tiles, which runs once for each tile of the `loops` around it.
struct Work {
  enum { Pointwise, Access, Reduction } type;
  Indices indices;
  SmallVector<Expr> loops;
  double cyclesPerVector = 0;
  Expr tensor;                     // Access
  SmallVector<Expr> subscripts;    // Access
  bool isSecondPass = false;       // Access
  bool isReadInPlace = false;      // Access: a factor whose rows are summed over needs no packing
  bool staysInRegisters = false;   // Pointwise, and the terms of a Reduction
  Indices kept, lhs, rhs;          // Reduction; a sum of products has factors
  SmallVector<size_t, 2> alongSum; // Reduction: the reads in its factors whose rows are summed over
};

double cyclesOf(Kind kind) {
  if (kind == Kind::Pow || kind == Kind::Sin || kind == Kind::Cos || kind == Kind::FloorDiv ||
      kind == Kind::Mod)
    return 20;
  return kind >= Kind::Exp && kind <= Kind::Erf ? 4 : 0.25;
}

/// How far a subscript moves with each step of the index inside a tile of this extent, if that is constant.
std::optional<int64_t> stepOf(Expr subscript, Expr index, int64_t extent) {
  if (std::optional<Affine> affine = affineIn(subscript, index))
    return affine->stride;
  if ((subscript.is(Kind::FloorDiv) || subscript.is(Kind::Mod)) && subscript.operand(0) == index &&
      subscript.operand(1).asInteger().value_or(1) % extent == 0)
    return subscript.is(Kind::Mod) ? 1 : 0;
  auto staysPut = [&](Expr operand) { return stepOf(operand, index, extent) == 0; };
  return subscript.is(Kind::Read) && llvm::all_of(subscript.subscripts(), staysPut)
             ? std::optional<int64_t>(0)
             : std::nullopt;
}

class Model {
public:
  Model(KernelOp kernel, ProgramOp program)
      : program(program), device(deviceOf(program)), realBytes(bytesOf(realElementOf(program))),
        lanes(device.cpu->vectorBytes / realBytes), parallel(exprsOf(kernel.getParallel())) {
    declare(parallel);
    for (Operation &op : *kernel.getBody()) {
      if (auto loop = dyn_cast<LoopOp>(op))
        addLoop(loop);
      else if (auto store = dyn_cast<StoreOp>(op))
        addStore(store);
    }
  }

  Extents search() const {
    Extents best;
    for (int64_t start : {1, 16, 128, 1024}) {
      Extents extents;
      for (Expr index : llvm::make_first_range(lengths))
        extents[index] = *std::prev(llvm::upper_bound(candidatesOf(index), start));
      descend(extents);
      if (best.empty() || cycles(extents) < cycles(best))
        best = extents;
    }
    return best;
  }

  /// Those that a loop's mask reads.
  Indices masked;

private:
  void declare(ArrayRef<Expr> indices) {
    for (Expr index : indices)
      lengths.try_emplace(index, std::max<int64_t>(1, typicalValue(index.bound(), program)));
  }

  Indices indicesOf(Expr expr) const {
    Indices indices(expr.freeIndices().begin(), expr.freeIndices().end());
    if (expr.contains(Kind::State) || expr.contains(Kind::Previous))
      forEachNode(expr, [&](Expr node) {
        if (node.is(Kind::State) || node.is(Kind::Previous))
          indices.insert_range(stateIndices.lookup(node.label()));
      });
    return indices;
  }

  SmallVector<Expr> enter(ArrayRef<Expr> loops, ArrayRef<Expr> indices) {
    declare(indices);
    return llvm::to_vector(llvm::concat<const Expr>(loops, indices));
  }

  void addLoop(LoopOp loop) {
    SmallVector<Expr> indices = exprsOf(loop.getIndices()), loops = enter(parallel, indices);
    if (Expr begin = loop.getBeginAttr()) {
      split.insert(indices[0]);
      int64_t length = std::max<int64_t>(1, typicalValue(indices[0].bound(), program));
      for (Expr piece : begin.freeIndices()) {
        scalar.insert(piece);
        length = llvm::divideCeilSigned(length, std::max<int64_t>(1, lengths.lookup(piece)));
      }
      lengths[indices[0]] = length;
    }
    if (Expr live = loop.getLiveAttr(); live && llvm::is_contained(live.freeIndices(), indices[0]))
      masked.insert_range(live.freeIndices());
    seen.clear();
    for (StateOp state : loop.getOps<StateOp>()) {
      stateIndices[state.getState().label()] =
          addReduction(state.getReduction(), state.getTerm(), indices, loops);
      if (Expr repair = state.getRepairAttr())
        add(repair, loops);
    }
  }

  void addStore(StoreOp store) {
    if (store.getCarried())
      scalar.insert_range(exprsOf(store.getSerial()));
    SmallVector<Expr> loops = enter(parallel, exprsOf(store.getSerial()));
    Expr written = Expr::read(store.getTensor(), exprsOf(store.getSubscripts()));
    seen.clear();
    if (!written.subscripts().empty())
      contiguous.insert_range(written.subscripts().back().freeIndices());
    add(written, loops);
    add(store.getValue(), loops);
  }

  /// A term of two reads that each lack an index, as in a table of distances, is never formed whole either.
  static void blockLikeProduct(Work &reduction, MutableArrayRef<Work> parts) {
    auto reads = llvm::to_vector(llvm::make_pointer_range(
        llvm::make_filter_range(parts, [](const Work &part) { return part.type != Work::Pointwise; })));
    if (reads.size() != 2 || !llvm::all_of(reads, [&](const Work *read) {
          return read->type == Work::Access && read->indices.size() < reduction.indices.size();
        }))
      return;
    reduction.lhs = reads[0]->indices;
    reduction.rhs = reads[1]->indices;
    reduction.staysInRegisters = true;
    for (Work &part : parts)
      part.staysInRegisters = part.type == Work::Pointwise;
  }

  Indices addReduction(Kind kind, Expr term, ArrayRef<Expr> binders, ArrayRef<Expr> loops) {
    Work work{Work::Reduction, indicesOf(term), SmallVector<Expr>(loops)};
    work.kept = work.indices;
    work.kept.set_subtract(binders);
    // A term that a binder does not change is still repeated along it.
    work.indices.insert_range(binders);
    if (kind == Kind::Sum && term.is(Kind::Mul)) {
      work.lhs = indicesOf(term.operand(0));
      work.rhs = indicesOf(term.operand(1));
      work.staysInRegisters =
          llvm::any_of(binders, [&](Expr e) { return work.lhs.contains(e) && work.rhs.contains(e); });
      size_t first = works.size();
      add(term.operand(0), loops);
      add(term.operand(1), loops);
      for (size_t position = first; position < works.size(); ++position) {
        Work &inner = works[position];
        if (inner.loops != loops || inner.subscripts.empty() || work.lhs == work.rhs ||
            !llvm::is_contained(binders, inner.subscripts.back()))
          continue;
        inner.isReadInPlace = inner.tensor.element() == realElementOf(program);
        work.alongSum.push_back(position);
      }
    } else {
      size_t first = works.size();
      add(term, loops);
      blockLikeProduct(work, MutableArrayRef(works).drop_front(first));
    }
    return works.emplace_back(std::move(work)).kept;
  }

  void add(Expr expr, ArrayRef<Expr> loops) {
    if (expr.kind() < Kind::Read || expr.is(Kind::State) || expr.is(Kind::Previous) ||
        !seen.insert(expr).second)
      return;
    Indices indices = indicesOf(expr);
    // What a loop does not change is hoisted out of it.
    while (loops.size() > parallel.size() && !indices.contains(loops.back()) &&
           !expr.contains(Kind::Previous))
      loops = loops.drop_back();
    if (isReduction(expr.kind())) {
      addReduction(expr.kind(), expr.body(), expr.binders(), enter(loops, expr.binders()));
      return;
    }
    for (Expr operand : expr.operands())
      add(operand, loops);
    Work work{Work::Pointwise, indices, SmallVector<Expr>(loops), cyclesOf(expr.kind())};
    if (expr.is(Kind::Read))
      work = {Work::Access,
              indices,
              work.loops,
              0,
              expr.tensor(),
              SmallVector<Expr>(expr.subscripts()),
              !accessed.insert(expr.tensor()).second};
    auto *alike = llvm::find_if(works, [&](const Work &other) {
      return other.type == Work::Pointwise && work.type == Work::Pointwise && other.indices == work.indices &&
             other.loops == work.loops;
    });
    if (alike == works.end())
      works.push_back(std::move(work));
    else
      alike->cyclesPerVector += work.cyclesPerVector;
  }

  /// In rising order.
  SmallVector<int64_t> candidatesOf(Expr index) const {
    int64_t length = lengths.lookup(index);
    SmallVector<int64_t> extents = {1};
    if (scalar.contains(index))
      return extents;
    // Pieces of a split reduction start at multiples of 256.
    int64_t most = split.contains(index) ? kLargestSplitExtent : kLargestExtent;
    for (int64_t power = 2; power <= most && power / 2 < length; power *= 2) {
      extents.push_back(power);
      if (power >= 4 && power < most && length % (power * 3 / 2) == 0 && !split.contains(index))
        extents.push_back(power * 3 / 2);
    }
    if (length <= most && !split.contains(index))
      extents.push_back(length);
    llvm::sort(extents);
    return extents;
  }

  void descend(Extents &extents) const {
    double least = cycles(extents);
    for (bool improved = true; std::exchange(improved, false);) {
      for (auto &[index, extent] : extents) {
        for (int64_t candidate : candidatesOf(index)) {
          int64_t before = std::exchange(extent, candidate);
          if (double cost = cycles(extents); cost < least)
            std::tie(least, improved) = std::pair(cost, true);
          else
            extent = before;
        }
      }
    }
  }

  double tilesOf(ArrayRef<Expr> indices, const Extents &extents) const {
    double tiles = 1;
    for (Expr index : indices)
      tiles *= llvm::divideCeil(lengths.lookup(index), extents.lookup(index));
    return tiles;
  }

  static double pointsOf(const Indices &indices, const Extents &extents) {
    double points = 1;
    for (Expr index : indices)
      points *= extents.lookup(index);
    return points;
  }

  /// With vectors along the best of `choices`.
  double vectorsOf(const Indices &indices, ArrayRef<Expr> choices, const Extents &extents) const {
    double share = 1;
    for (Expr index : choices)
      share = std::min(share, 1.0 * llvm::divideCeil(extents.lookup(index), lanes) / extents.lookup(index));
    return share * pointsOf(indices, extents);
  }

  /// Whether the subscript is a scalar, or runs along one axis of the tile.
  static bool fitsBox(Expr subscript, const Extents &extents) {
    int axes = 0;
    for (Expr index : subscript.freeIndices()) {
      std::optional<int64_t> step =
          extents.lookup(index) > 1 ? stepOf(subscript, index, extents.lookup(index)) : 0;
      if (!step || (*step && (*step != 1 || axes++)))
        return false;
    }
    return true;
  }

  double accessCycles(const Work &work, const Extents &extents) const {
    double points = pointsOf(work.indices, extents), run = 1;
    if (!work.subscripts.empty() && !fitsBox(work.subscripts.back(), extents))
      return points * kGatheredElementCost;
    if (!llvm::all_of(work.subscripts, [&](Expr subscript) { return fitsBox(subscript, extents); }))
      return points * kGatheredElementCost / 3;
    for (auto [subscript, dimension] : llvm::reverse(llvm::zip_equal(work.subscripts, work.tensor.shape()))) {
      int64_t extent = 1;
      for (Expr index : subscript.freeIndices())
        extent = std::max(extent, extents.lookup(index));
      run = std::min(points, run * extent);
      if (extent < typicalValue(dimension, program))
        break;
    }
    double bytes = points * bytesOf(work.tensor.element()), whole = bytesOf(work.tensor.element());
    for (Expr dimension : work.tensor.shape())
      whole *= typicalValue(dimension, program);
    double cycles = (bytes + points / run * kRowStartBytes) /
                    (2 * whole <= device.cpu->l2Bytes ? kCachedBytesPerCycle : kBytesPerCycle);
    if (whole <= device.cpu->l1Bytes)
      cycles /= 4;
    else if (work.isReadInPlace)
      cycles /= 3;
    if (bytes > 1.5 * device.cpu->l1Bytes && !work.isReadInPlace)
      cycles += bytes / kCachedBytesPerCycle;
    // A tile over the tensor's edge is copied first.
    for (Expr index : work.indices)
      if (lengths.lookup(index) % extents.lookup(index))
        cycles += 2 * bytes / kBytesPerCycle / tilesOf(index, extents);
    // A second pass finds what the task has read, and the next task's rows, while they fit the cache.
    if (work.isSecondPass) {
      double read = bytes * tilesOf(ArrayRef(work.loops).drop_front(parallel.size()), extents);
      cycles *= std::min(1.0, 0.25 + 4 * read / device.cpu->l2Bytes);
    }
    return cycles;
  }

  /// For each of a product's tiles. Vectors that run across a factor's rows need a transposed copy of it, and
  /// across a result's rows, of that.
  double transposeCycles(const Work &product, Expr along, const Extents &extents) const {
    double points = 0;
    for (size_t position : product.alongSum)
      if (const Work &read = works[position]; read.indices.contains(along))
        points += pointsOf(read.indices, extents) * tilesOf(loopsAround(read, extents), extents);
    if (!product.alongSum.empty() && !contiguous.contains(along) &&
        llvm::all_of(product.kept, [&](Expr index) { return llvm::is_contained(parallel, index); }))
      points += 2 * pointsOf(product.kept, extents) * tilesOf(parallel, extents);
    return kTransposedElementCost * points / tilesOf(product.loops, extents);
  }

  double reductionCycles(const Work &work, const Extents &extents) const {
    double results = pointsOf(work.kept, extents);
    double reload = results * realBytes > device.cpu->l1Bytes ? 5 : 4;
    double least = vectorsOf(work.indices, work.indices.getArrayRef(), extents) + results * kAcrossLanesCost;
    for (Expr along : work.kept) {
      double vectors = std::min<double>(llvm::divideCeil(extents.lookup(along), lanes), 4), rows = 1;
      for (Expr other : work.kept)
        if (work.lhs.contains(other) != work.lhs.contains(along) &&
            work.rhs.contains(other) != work.rhs.contains(along))
          rows = std::max<double>(rows, std::min<int64_t>(extents.lookup(other), 6));
      // Two FMAs or two loads a cycle, with eight sums in flight.
      double step = std::max({rows * vectors, 1.5 * (rows + vectors), 8.0}) / (2 * rows * vectors);
      step += kLoadCost * (rows + vectors) / (rows * vectors);
      least = std::min(least, step * vectorsOf(work.indices, along, extents) +
                                  reload * vectorsOf(work.kept, along, extents) +
                                  transposeCycles(work, along, extents));
    }
    // A matrix product contracts one axis, and leaves any other to a second pass.
    auto isSummed = [&](Expr index) { return !work.kept.contains(index) && extents.lookup(index) > 1; };
    bool isMatrix = work.lhs.size() < work.indices.size() && work.rhs.size() < work.indices.size();
    return least * (work.staysInRegisters && isMatrix && llvm::count_if(work.indices, isSummed) > 1 ? 2 : 1);
  }

  /// A loop of one trip is no loop, and lets the work out of those around it too.
  ArrayRef<Expr> loopsAround(const Work &work, const Extents &extents) const {
    ArrayRef<Expr> loops = work.loops;
    while (work.type == Work::Access && loops.size() > parallel.size() &&
           (!work.indices.contains(loops.back()) || tilesOf(loops.back(), extents) == 1))
      loops = loops.drop_back();
    return loops;
  }

  double cycles(const Extents &extents) const {
    double total = 0;
    llvm::SmallDenseMap<Expr, double> footprints; // by the outermost serial loop
    for (const Work &work : works) {
      ArrayRef<Expr> loops = loopsAround(work, extents);
      double once = kOperationCost, bytes = pointsOf(work.indices, extents) * realBytes;
      if (work.type == Work::Pointwise) {
        double vectors = vectorsOf(work.indices, work.indices.getArrayRef(), extents);
        bytes *= !work.staysInRegisters;
        once += vectors * (work.cyclesPerVector + (bytes > device.cpu->l1Bytes ? 0.5 : 0));
      } else if (work.type == Work::Access) {
        once += accessCycles(work, extents);
        // The next box is prefetched beside this one. A factor that is read in place only passes through.
        if (loops.size() > parallel.size())
          bytes *= work.isReadInPlace ? 0.5 : 2;
      } else {
        once += reductionCycles(work, extents);
        if (work.staysInRegisters)
          bytes = pointsOf(work.kept, extents) * realBytes;
      }
      footprints[work.loops.size() > parallel.size() ? work.loops[parallel.size()] : Expr()] += bytes;
      total += once * tilesOf(loops, extents);
    }
    double footprint = 0;
    for (double bytes : llvm::make_second_range(footprints))
      footprint = std::max(footprint, bytes);
    // Each further axis is a further loop in every nest.
    for (int64_t extent : llvm::make_second_range(extents))
      total *= extent > 1 ? 1.02 : 1;
    // A tile on a mask's edge is computed whole.
    for (Expr index : masked)
      if (masked.size() > 1 && extents.lookup(index) > 1)
        total *= 1 + 0.8 * extents.lookup(index) / std::min<double>(lengths.lookup(index), kMaskedWidth);
    total *= 1 + 0.006 * std::pow(footprint / device.cpu->l2Bytes, 3);
    total *= std::pow(std::max(1.0, footprint / kMostScratchBytes), 2);

    // Along a parallel index, the last task stops at the first whole block past the end.
    for (Expr index : parallel) {
      int64_t length = lengths.lookup(index), extent = extents.lookup(index);
      int64_t covered = llvm::alignTo(length, extent);
      total *=
          1.0 *
          std::min<int64_t>(covered, covered - extent + llvm::alignTo((length - 1) % extent + 1, 4 * lanes)) /
          covered;
    }
    double tasks = tilesOf(parallel, extents);
    total *= 1 + 0.5 / tasks + 0.1 * std::max(0.0, device.processors / tasks - 1);
    return total + (tasks > 1 ? kSecondThreadCost : 0);
  }

  ProgramOp program;
  const Device &device;
  int64_t realBytes, lanes;
  SmallVector<Expr> parallel;
  Extents lengths;    // typical
  Indices contiguous; // in a result
  Indices split, scalar;
  llvm::StringMap<Indices> stateIndices;
  SmallVector<Work, 0> works;
  DenseSet<Expr> seen, accessed;
};

} // namespace

LogicalResult chooseCpuTiles(ProgramOp program) {
  Builder builder(program.getContext());
  for (KernelOp kernel : program.getOps<KernelOp>()) {
    if (tilingOf(program, kernel.getSymName()))
      continue;
    Model model(kernel, program);
    NamedAttrList tiles;
    for (auto [index, extent] : model.search())
      if (extent > 1)
        tiles.set(index.label(), builder.getI64IntegerAttr(extent));
    // Under a triangular mask the last tiles are the longest, and threads finish together if those go first.
    SmallVector<StringRef> reversed;
    for (Expr index : exprsOf(kernel.getParallel()))
      if (model.masked.contains(index) && tiles.get(index.label()))
        reversed.push_back(index.label());
    decide(program, TilingAttr::get(program.getContext(), kernel.getSymNameAttr(),
                                    tiles.getDictionary(program.getContext()), nullptr,
                                    reversed.empty() ? nullptr : builder.getStrArrayAttr(reversed), 1));
  }
  return success();
}

} // namespace nautilus

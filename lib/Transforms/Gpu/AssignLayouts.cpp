#include "Support.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {
namespace {

using simt::Digit;
using tile::Axes;
using tile::Axis;

/// Beyond this, code is unrolled past all use.
constexpr int64_t kMostRegistersForATile = 2048;
constexpr uint32_t kGroupThreads = simt::kGroupWarps * simt::kWarpLanes;

int64_t volumeOf(ArrayRef<Axis> axes) {
  int64_t volume = 1;
  for (Axis axis : axes)
    volume = llvm::SaturatingMultiply<uint64_t>(volume, axis.extent) & INT64_MAX;
  return volume;
}

/// Colours the axes of a kernel or a stage with the bits of the thread's number.
class Assignment {
public:
  Assignment(Operation *scope, int64_t warps)
      : scope(scope), gpu(*deviceOf(scope->getParentOfType<ProgramOp>()).gpu), warps(warps) {
    if (auto stage = dyn_cast<simt::StageOp>(scope))
      longestRun = 16 / stage.getType().getBuffers().front().elementBytes();
    scope->getRegion(0).walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (isa<simt::StageOp>(op))
        return WalkResult::skip();
      note(op);
      return WalkResult::advance();
    });
    if (auto stage = dyn_cast<simt::StageOp>(scope)) {
      simt::BufferAttr buffer = stage.getType().getBuffers().front();
      // Threads that transpose a tile on its way in write several neighbours at once, side by side in one
      // row.
      transposes =
          (!gpu.transposingLoads || buffer.elementBytes() == 1) &&
          wishes[buffer.outerAxis().name].contiguousVolume > wishes[buffer.getInner()].contiguousVolume;
      if (transposes)
        wishes[buffer.getInner()] = {.contiguousVolume = INT64_MAX,
                                     .run = buffer.elementBytes() == 1 ? 16 : 4};
      else if (auto run = stage->getAttrOfType<IntegerAttr>(kSumRunName); run && buffer.elementBytes() > 1)
        // As the left factor is held, so that four lanes write side by side.
        holdAsColumns(buffer.innerAxis(), run);
      else
        noteAccess(buffer.getTile(), buffer.getInner(), buffer.elementBytes());
    }
  }

  /// Returns the most registers that one tile takes.
  int64_t run() {
    // Sums of plain products are best kept inside a thread, and neighbours in memory best go to neighbouring
    // lanes.
    auto rank = [&](Axis axis) {
      const Wish &wish = wishes[axis.name];
      return std::tuple(wish.isContracted, -wish.contiguousVolume, -axis.extent);
    };
    llvm::stable_sort(axes, [&](Axis a, Axis b) { return rank(a) < rank(b); });
    NamedAttrList table;
    for (Axis axis : axes) {
      if (wishes[axis.name].digits.empty())
        spread(axis);
      table.append(axis.name, simt::LayoutAttr::get(scope->getContext(), wishes[axis.name].digits));
    }
    scope->setAttr(kLayoutsName, table.getDictionary(scope->getContext()));
    int64_t most = 0;
    for (const Axes &meeting : meetings)
      most = std::max(most, Layouts(scope).registersOf(meeting));
    return most;
  }

private:
  struct Wish {
    int64_t contiguousVolume = 0, run = 1;
    bool isContracted = false, staysInWarp = false;
    SmallVector<Digit> digits;
    uint32_t threadBits = 0;
  };

  void note(Operation *op) {
    auto role = op->getParentOfType<simt::RoleOp>();
    for (const Axes &meeting : meetingAxes(op)) {
      if (!llvm::is_contained(meetings, meeting))
        meetings.push_back(meeting);
      llvm::append_range(axes, axesWithout(meeting, axes));
      for (Axis axis : meeting)
        wishes[axis.name].staysInWarp |= role && role.getProducer();
    }
    if (auto load = dyn_cast<tile::LoadOp>(op))
      noteAccess(load.getType(), contiguousAxis(load.getAlong()), bytesOf(load.getTensor().element()));
    if (auto store = dyn_cast<tile::StoreOp>(op))
      noteAccess(store.getValue().getType(), contiguousAxis(store.getAlong()),
                 bytesOf(store.getTensor().element()));
    if (auto dot = dyn_cast<tile::DotOp>(op))
      wishes[dot.getContractedAxis().name].isContracted = true;
    if (auto product = dyn_cast<simt::ProductOp>(op)) {
      holdAsRows(product.rowAxis());
      holdAsColumns(product.columnAxis());
      if (isa<simt::FragmentsType>(product.getLhs().getType()))
        holdAsColumns(product.contractedAxis(), product->getAttrOfType<IntegerAttr>(kSumRunName));
    }
  }

  void noteAccess(Type type, StringAttr contiguous, int64_t elementBytes) {
    if (!contiguous)
      return;
    Wish &wish = wishes[contiguous];
    wish.contiguousVolume += volumeOf(tile::axesOf(type));
    wish.run = std::max(wish.run, std::min<int64_t>(16 / elementBytes, longestRun));
  }

  void holdAsRows(Axis axis) {
    Wish &wish = wishes[axis.name];
    const int64_t across = halved() ? simt::kGroupWarps : warps;
    wish.digits = {{gpu.fragments.rowLanes, gpu.fragments.rowLaneStride},
                   {simt::kWarpRows / gpu.fragments.rowLanes},
                   {across, gpu.warpLanes},
                   {axis.extent / (across * simt::kWarpRows)}};
    wish.threadBits = ~(3u * gpu.fragments.columnLaneStride) & ~(halved() ? kGroupThreads : 0);
  }

  void holdAsColumns(Axis axis, IntegerAttr ownRun = {}) {
    Wish &wish = wishes[axis.name];
    const int64_t run = ownRun ? ownRun.getInt() : std::gcd(gpu.fragments.columnRun, axis.extent / 4);
    const int64_t groups = axis.name == halved() ? 2 : 1;
    wish.digits = {{run}, {4, gpu.fragments.columnLaneStride}, {axis.extent / (4 * run * groups)}};
    wish.threadBits = 3 * gpu.fragments.columnLaneStride;
    if (groups > 1) {
      wish.digits.push_back({groups, kGroupThreads});
      wish.threadBits |= kGroupThreads;
    }
  }

  StringAttr halved() const { return scope->getAttrOfType<StringAttr>(kHalvedName); }

  /// A run of registers, then as many threads as are free, then registers again.
  void spread(Axis axis) {
    uint32_t taken = 0;
    bool isAlone = true;
    for (const Axes &meeting : meetings)
      if (llvm::is_contained(meeting, axis)) {
        isAlone &= meeting.size() == 1;
        for (Axis other : meeting)
          taken |= wishes[other.name].threadBits;
      }
    Wish &wish = wishes[axis.name];
    int64_t threads = gpu.warpLanes * (wish.staysInWarp ? 1 : warps & -warps);
    uint32_t free = (threads - 1) & ~taken;
    int first = free ? llvm::countr_zero(free) : 0;
    int64_t available = int64_t{1} << llvm::countr_one(free >> first);
    // With no other axis to give work to idle threads, a shorter run is the lesser loss.
    int64_t run = std::gcd(wish.run, axis.extent);
    while (isAlone && run > 1 && axis.extent / run < std::min<int64_t>(available, gpu.warpLanes))
      run /= 2;
    while (transposes && taken && run > 2 && axis.extent / run < available)
      run /= 2;
    int64_t across = std::gcd(available, axis.extent / run);
    wish.threadBits = (across - 1) << first;
    wish.digits = {{run}, {across, int64_t{1} << first}, {axis.extent / run / across}};
    llvm::erase_if(wish.digits, [](Digit digit) { return digit.extent == 1; });
  }

  Operation *scope;
  const GpuFacts &gpu;
  int64_t warps;
  /// A run of bytes that is widened would not fit one access.
  int64_t longestRun = 8;
  bool transposes = false;
  Axes axes;
  SmallVector<Axes> meetings;
  DenseMap<StringAttr, Wish> wishes;
};

} // namespace

LogicalResult assignLayouts(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr roles) -> LogicalResult {
    int64_t most = Assignment(kernel, roles.getWarps()).run();
    kernel.walk(
        [&](simt::StageOp stage) { most = std::max(most, Assignment(stage, roles.getWarps()).run()); });
    if (most > kMostRegistersForATile)
      return refuse(kernel) << "each thread would hold " << most << " elements of one tile, and at most "
                            << kMostRegistersForATile
                            << " are allowed; use smaller tiles, powers of two, or more warps";
    return success();
  });
}

} // namespace nautilus

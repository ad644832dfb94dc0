// A processor's units work side by side, as far as the roles let them: the matrix units, plain arithmetic,
// special functions, and the way in from the last cache.
#include "Traffic.h"

#include "nautilus/CostModel/Analytic.h"

#include <cmath>
#include <map>

namespace nautilus {
namespace {

constexpr double kWarpLanes = 32, kGroupRows = 64, kSectorBytes = 32, kSharedBytesPerCycle = 128;
constexpr double kShuffleCycles = 4, kRegistersBesideTiles = 40;
/// Of one processor: the warps that it can hold, and those that it needs to issue on each cycle.
constexpr double kMostWarps = 64, kBusyWarps = 8;

/// Held up by the arithmetic, or by the factors' way out of shared memory.
double matrixCycles(const KernelWork::Product &product, const GpuFacts &gpu, const GpuConstants &constants) {
  double rows = pointsIn(product.left), columns = pointsIn(product.right);
  double arithmetic = rows * columns * product.factorBytes / gpu.matrixFlops;
  double fetches = (columns * std::ceil(rows / kGroupRows) + product.leftIsShared * rows) *
                   product.factorBytes / kSharedBytesPerCycle;
  return product.depth * pointsIn(product.batch) * std::max(arithmetic / constants.matrixShare, fetches);
}

/// Element-wise results overwrite the product that they come from, but one that feeds another needs a copy.
double accumulatorBytes(const KernelWork &work) {
  std::map<int, double> byPhase;
  double most = 0;
  for (const KernelWork::Product &product : work.products) {
    double rows = pointsIn(product.left) * pointsIn(product.batch);
    double copy = product.onMatrixUnits && !product.leftIsShared ? product.depth * product.factorBytes : 0;
    most = std::max(most, byPhase[product.phase] += rows * (4 * pointsIn(product.right) + copy));
  }
  return most;
}

} // namespace

KernelEstimate estimateOnGpu(const KernelWork &work, const Device &device, const GpuConstants &constants) {
  const GpuFacts &gpu = *device.gpu;
  const KernelWork::Roles &roles = work.roles;
  const double threads = roles.warps * kWarpLanes,
               perInstruction = constants.instructions / gpu.arithmeticLanes;
  // A tile smaller than the block leaves threads idle, or repeating each other.
  auto slotsFor = [&](llvm::ArrayRef<int64_t> extents) { return std::max(threads, pointsIn(extents)); };
  KernelEstimate e;
  for (const KernelWork::Product &product : work.products) {
    double results = pointsIn(product.left) * pointsIn(product.right) * pointsIn(product.batch);
    double factors = pointsIn(product.batch) * (pointsIn(product.left) + pointsIn(product.right));
    if (product.onMatrixUnits)
      e.products += product.runs * matrixCycles(product, gpu, constants);
    else
      e.arithmetic += product.runs * product.depth * perInstruction *
                      (std::max(threads, results) + std::sqrt(threads) * factors);
  }
  for (const KernelWork::Pointwise &operation : work.pointwise) {
    e.arithmetic += operation.runs * slotsFor(operation.extents) * perInstruction;
    if (operation.isTranscendental)
      e.transcendentals += operation.runs * slotsFor(operation.extents) / gpu.specialFunctionLanes;
  }
  for (const KernelWork::Reduction &reduction : work.reductions)
    e.reductions +=
        reduction.runs * perInstruction *
        (pointsIn(reduction.kept) * pointsIn(reduction.reduced) + kShuffleCycles * slotsFor(reduction.kept));

  double memoryBytes = 0, sharedBytes = 0, registerBytes = work.keptBytes;
  bool loadsInLoop = false;
  for (const KernelWork::Access &access : work.accesses) {
    double waste = std::max(1.0, kSectorBytes / access.runBytes);
    bool isMulticast = access.feedsMatrixUnits && access.isInLoop && roles.cluster > 1;
    e.copies += access.runs * access.bytes * waste / constants.cacheBytesPerCycle *
                (isMulticast ? (1 + 1.0 / roles.cluster) / 2 : 1);
    memoryBytes += bytesBeyond(device.lastCacheBytes, access, work);
    loadsInLoop |= access.isInLoop && !access.isStore;
    if (access.feedsMatrixUnits)
      sharedBytes += access.bytes * (access.isInLoop ? roles.slots : 1);
    else if (!access.isStore)
      registerBytes = std::max(registerBytes, access.bytes / access.elementBytes * 4);
    if (!access.feedsMatrixUnits || !roles.producer)
      e.arithmetic += access.runs * access.bytes / std::min(16.0, access.runBytes) * 4 * perInstruction;
  }
  if (e.products > 0)
    registerBytes = accumulatorBytes(work);
  double registers = registerBytes / 4 / threads + kRegistersBesideTiles;
  double registerShare = std::max(registers / gpu.registersPerThread, registers * threads / gpu.registers);
  e.pressure = std::max(registerShare, sharedBytes / gpu.sharedBytes);

  // Blocks that share a processor hide each other's waits.
  double blocks = roles.producer
                      ? 1
                      : std::clamp(std::floor(std::min({gpu.registers / (registers * threads),
                                                        gpu.sharedBytes / std::max(sharedBytes, 1.0),
                                                        kMostWarps / roles.warps})),
                                   1.0, std::ceil(work.tasks / device.processors));
  auto overlapped = [&](double a, double b, double exposed) {
    return std::max(a, b) + std::min(1.0, exposed) * std::min(a, b);
  };
  double issue = std::max(e.arithmetic + e.reductions, e.transcendentals) *
                 std::max(1.0, std::sqrt(kBusyWarps / (blocks * roles.warps)));
  // Arithmetic hides under products of its own group, or of another's.
  int hiders = roles.overlap + (blocks * roles.warps > 4) * (1 + roles.stagger);
  double busy = overlapped(e.products, issue, hiders ? constants.exposed * (1 + 0.4 * (3 - hiders)) : 1);
  double tripCycles = busy / std::max(1.0, work.trips), ahead = roles.slots - 1;
  double waits =
      loadsInLoop ? std::max(0.0, gpu.memoryLatency - ahead * tripCycles) / std::max(1.0, ahead) : 0;
  double fill = constants.taskCycles * (roles.persistent && work.tasks > device.processors ? 0.6 : 1);
  e.overhead = (fill + work.trips * (constants.tripCycles * (roles.overlap ? 1 : 3) + waits)) / blocks;

  double cycles = overlapped(busy + e.overhead, e.copies, constants.exposed / 2);
  // What does not fit is spilled.
  cycles *= std::max(1.0, e.pressure * e.pressure * e.pressure);
  double seconds = cycles / device.hertz, uneven = unevenness(work);
  // A fixed stride cannot deal unequal tasks out evenly.
  if (roles.persistent && uneven > 1.05)
    seconds *= 1 + (uneven - 1) / std::sqrt(4 * std::max(1.0, work.tasks / device.processors));
  e.time = {work.tasks, seconds, seconds * uneven,
            memoryBytes / (device.memoryBytesPerSecond * constants.memoryShare), constants.launchSeconds};
  return e;
}

} // namespace nautilus

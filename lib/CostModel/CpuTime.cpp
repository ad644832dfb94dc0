// A core does one thing at a time: the cycles of products, element-wise work and copies add up.
#include "Traffic.h"

#include "nautilus/CostModel/Analytic.h"

#include <cmath>

namespace nautilus {
namespace {

// In cycles, of a core with two vector units and two load ports.
constexpr double kNestCycles = 6, kTripCycles = 10, kTaskCycles = 40, kAcrossLanesCycles = 10;
constexpr double kScalarCycles = 0.4, kOperationCycles = 0.4, kTranscendentalCycles = 6, kGatherCycles = 1.5;
constexpr double kMultiplyAddLatency = 4, kRowCycles = 3, kFarRowCycles = 14;
// Bytes each cycle, from the second cache, the last, and main memory.
constexpr double kNearRate = 32, kFarRate = 24, kMemoryRate = 12, kLineBytes = 64;
constexpr double kLaunchSeconds = 2e-6;

/// With vectors along the best of `choices`.
double vectorsIn(double points, llvm::ArrayRef<int64_t> choices, int64_t lanes) {
  double share = 1;
  for (int64_t extent : choices)
    share = std::min(share, double(llvm::divideCeil(extent, lanes)) / extent);
  return points * share;
}

/// The sums are held in blocks of rows by vectors, while the depth goes by.
double blockedCycles(int64_t columns, llvm::ArrayRef<int64_t> rowAxes, const KernelWork::Product &product,
                     const CpuFacts &cpu, int64_t lanes) {
  int64_t rows = rowAxes.empty() ? 1 : *llvm::max_element(rowAxes),
          vectors = llvm::divideCeil(columns, lanes);
  int64_t width = std::min<int64_t>(vectors, rows == 1 ? 8 : cpu.vectorRegisters / 8);
  double rowBlocks = llvm::divideCeil(rows, std::min<int64_t>(8, cpu.vectorRegisters * 3 / 4 / width));
  double height = rows / rowBlocks;
  auto block = [&](double wide) {
    double step = std::max({height * wide / 2, 0.6 * (height + wide), kMultiplyAddLatency});
    return product.depth * step + height * wide + kNestCycles + kMultiplyAddLatency;
  };
  int64_t wholeBlocks = vectors / width, rest = vectors % width;
  double cycles = rowBlocks * (wholeBlocks * block(width) + (rest ? block(rest) : 0));
  // Each block of rows reads all of the other factor again.
  if (double(product.depth) * columns * product.factorBytes > cpu.l1Bytes)
    cycles += 0.25 * rowBlocks * product.depth * vectors * cpu.vectorBytes / kNearRate;
  return cycles / (double(rows) * columns);
}

double productCycles(const KernelWork::Product &product, const CpuFacts &cpu, int64_t lanes) {
  // For each result. With vectors along the depth, each needs a sum across lanes.
  double least = 0.75 * llvm::divideCeil(product.depth, lanes) + kAcrossLanesCycles;
  for (int64_t columns : product.left)
    least = std::min(least, blockedCycles(columns, product.right, product, cpu, lanes));
  for (int64_t columns : product.right)
    least = std::min(least, blockedCycles(columns, product.left, product, cpu, lanes));
  for (int64_t columns : product.batch)
    least = std::min(least, blockedCycles(columns, {}, product, cpu, lanes));
  return kNestCycles + least * pointsIn(product.left) * pointsIn(product.right) * pointsIn(product.batch);
}

double reductionCycles(const KernelWork::Reduction &reduction, const CpuFacts &cpu, int64_t lanes) {
  double results = pointsIn(reduction.kept), points = results * pointsIn(reduction.reduced);
  // With two kept axes, each block of rows reads one panel of columns again.
  double panelBytes = 0;
  if (reduction.kept.size() > 1)
    panelBytes = pointsIn(reduction.reduced) * cpu.vectorBytes *
                 std::min<double>(4, llvm::divideCeil(*llvm::min_element(reduction.kept), lanes));
  return kNestCycles + (panelBytes > cpu.l1Bytes ? 0.5 * points / lanes : 0) +
         std::min(vectorsIn(points, reduction.kept, lanes),
                  0.75 * vectorsIn(points, reduction.reduced, lanes) + results * kAcrossLanesCycles);
}

/// To write a vector of a tile of that size, and read it back.
double roundTripCycles(double tileBytes, const CpuFacts &cpu) {
  double pastFirst = std::clamp(2 * tileBytes / cpu.l1Bytes - 1, 0.0, 1.0);
  double pastSecond = std::clamp(2 * tileBytes / cpu.l2Bytes - 0.5, 0.0, 1.0);
  return 1 + cpu.vectorBytes * (pastFirst / kNearRate + 2 * pastSecond / kFarRate);
}

/// Over all tasks.
double accessCycles(const KernelWork::Access &access, const KernelWork &work, const Device &device) {
  double boxes = access.runs * work.tasks, requested = boxes * access.bytes;
  if (access.isGather)
    return requested / access.elementBytes * kGatherCycles;
  double rows = requested / access.runBytes, lines = std::max(1.0, kLineBytes / access.runBytes);
  // A core's own cache keeps a box for the next task only if that wants the same.
  double boxesOfTask = access.runs * access.bytes;
  bool staysNear = access.tensorBytes < device.cpu->l2Bytes / 2.0 ||
                   (access.distinct <= 0.25 && boxesOfTask < device.cpu->l2Bytes / 2.0);
  double far = staysNear ? std::min(1.0, access.tensorBytes / std::max(requested, 1.0)) : 1;
  double cycles = boxes * kNestCycles + requested / kNearRate + rows * kRowCycles +
                  far * (requested * std::sqrt(lines) / kFarRate + rows * kFarRowCycles);
  // A line is fetched before it is written, and then written back.
  if (access.isStore)
    cycles += 2 * far * requested / kFarRate;
  // A box over an edge is copied first.
  cycles += access.overhanging * requested / device.cpu->vectorBytes *
            (1 + roundTripCycles(access.bytes, *device.cpu)) / 2;
  if (access.tensorBytes > device.lastCacheBytes / 4.0)
    cycles += bytesBeyond(device.lastCacheBytes, access, work) / kMemoryRate;
  return cycles;
}

} // namespace

KernelEstimate estimateOnCpu(const KernelWork &work, const Device &device) {
  const CpuFacts &cpu = *device.cpu;
  bool isDouble = llvm::any_of(work.products, [](const auto &product) { return product.factorBytes == 8; });
  const int64_t lanes = cpu.vectorBytes / (isDouble ? 8 : 4);
  KernelEstimate e;
  for (const KernelWork::Product &product : work.products)
    e.products += product.runs * productCycles(product, cpu, lanes);
  for (const KernelWork::Pointwise &operation : work.pointwise) {
    double vectors = operation.runs * vectorsIn(pointsIn(operation.extents), operation.extents, lanes);
    (operation.isTranscendental ? e.transcendentals : e.arithmetic) +=
        vectors * (operation.isTranscendental ? kTranscendentalCycles : kOperationCycles);
    if (operation.isKept)
      e.copies += vectors * roundTripCycles(pointsIn(operation.extents) * cpu.vectorBytes / lanes, cpu);
    e.overhead += operation.runs * (operation.isTranscendental ? 4 * kNestCycles : 1.5);
  }
  for (const KernelWork::Reduction &reduction : work.reductions)
    e.reductions += reduction.runs * reductionCycles(reduction, cpu, lanes);
  double memoryBytes = 0;
  for (const KernelWork::Access &access : work.accesses) {
    e.copies += accessCycles(access, work, device) / work.tasks;
    if (access.tensorBytes > device.lastCacheBytes / 4.0)
      memoryBytes += bytesBeyond(device.lastCacheBytes, access, work);
  }
  e.overhead += kTaskCycles + work.trips * kTripCycles + work.scalarOperations * kScalarCycles;
  e.pressure = (work.keptBytes + work.loadedBytes) / cpu.l2Bytes;

  // Tiles that outgrow the second cache go through the last one on each trip.
  if (e.pressure > 0.5)
    e.copies += std::min(1.0, e.pressure - 0.5) * std::max(1.0, work.trips) *
                (work.keptBytes + work.loadedBytes) / kFarRate;
  double seconds =
      (e.products + e.arithmetic + e.transcendentals + e.reductions + e.copies + e.overhead) / device.hertz;
  e.time = {work.tasks, seconds, seconds * unevenness(work), memoryBytes / device.memoryBytesPerSecond,
            kLaunchSeconds};
  return e;
}

} // namespace nautilus

// Products on the matrix units, and the turns in which groups of warps issue them.
#include "Lowering.h"

#include "nautilus/Analysis/MatrixProducts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;

namespace nautilus::nvidia {

/// For each 16 rows that the warp holds, `unit` of a thread's columns from the upper 8 rows, then the same
/// from the lower, and so on.
SmallVector<int64_t> Lowering::instructionOrder(ArrayRef<tile::Axis> axes, StringAttr rowName,
                                                int64_t unit) const {
  bool rowsComeLast = axes.back().name == rowName;
  tile::Axis rows = axes[rowsComeLast], columns = axes[!rowsComeLast];
  SmallVector<int64_t> order;
  for (int64_t row = 0; row < layouts.registersOf(rows); row += 2)
    for (int64_t column = 0; column < layouts.registersOf(columns); column += unit)
      for (int64_t corner = 0; corner < 2 * unit; ++corner)
        order.push_back((row + corner / unit) * layouts.registerStride(axes, rows) +
                        (column + corner % unit) * layouts.registerStride(axes, columns));
  return order;
}

Registers Lowering::fragmentsOf(Value value, StringAttr rows) {
  const Registers &elements = values.at(value);
  return b.toWords(llvm::map_to_vector(
      instructionOrder(tile::axesOf(value), rows, 32 / tile::elementTypeOf(value).getIntOrFloatBitWidth()),
      [&](int64_t index) { return elements[index]; }));
}

void Lowering::lower(simt::PackOp pack) {
  Registers words = fragmentsOf(pack.getInput(), pack.getRowsAttr());
  values[pack] = words;
}

namespace {

/// A factor in shared memory, as descriptors see it. They count in 16 bytes.
struct SharedFactor {
  simt::BufferAttr buffer;
  bool transposed = false; // the contracted axis is the outer one
  Value start;

  int64_t unitsToKept(int64_t position) const {
    return (transposed ? position / buffer.panelWidth() * buffer.panelBytes()
                       : position * buffer.swizzleBytes()) /
           16;
  }

  MatrixOperand at(Instructions &b, int64_t kept, int64_t contracted) const {
    int64_t width = buffer.panelWidth();
    int64_t bytes =
        transposed ? contracted * buffer.swizzleBytes()
                   : contracted / width * buffer.panelBytes() + contracted % width * buffer.elementBytes();
    // The leading offset steps from panel to panel, which only a transposed factor does within an
    // instruction. The stride offset steps over eight rows.
    int64_t leading = transposed ? buffer.panelBytes() / 16 : 1, stride = 8 * buffer.swizzleBytes() / 16;
    uint32_t mode = buffer.swizzleBytes() == 128 ? 1 : buffer.swizzleBytes() == 64 ? 2 : 3;
    return {.descriptorLow = b.add(start, unitsToKept(kept) + bytes / 16 + (leading << 16)),
            .descriptorHigh = uint32_t(stride) | mode << 30,
            .transposed = transposed};
  }
};

} // namespace

void Lowering::lower(simt::ProductOp product) {
  if (!gpu.groupProducts)
    return multiplyInWarp(product);
  tile::Axis rows = product.rowAxis(), columns = product.columnAxis(), contracted = product.contractedAxis();
  auto inShared = [&](Value slot, size_t index) {
    auto type = cast<simt::SlotType>(slot.getType());
    simt::BufferAttr buffer = type.getBuffers()[index];
    Value first = b.add(descriptorBase, (shared.channels[type].slots + offsetInSlot(type, index)) / 16);
    return SharedFactor{buffer, buffer.getInner() != contracted.name,
                        b.add(first, b.multiply(scalar(slot), bytesOfSlot(type) / 16))};
  };
  SharedFactor right = inShared(product.getRhs(), product.getRhsBuffer()), left;
  const auto halved = kernel->getAttrOfType<StringAttr>(kHalvedName);
  if (columns.name == halved) {
    columns.extent /= 2;
    right.start = b.add(right.start, b.multiply(group, right.unitsToKept(columns.extent)));
  }
  const int64_t termsInWord = 4 / right.buffer.elementBytes();
  Registers held;
  if (isa<simt::SlotType>(product.getLhs().getType())) {
    left = inShared(product.getLhs(), product.getLhsBuffer());
    if (!halved)
      left.start = b.add(left.start, b.multiply(group, left.unitsToKept(simt::kGroupRows)));
  } else {
    held = values.at(product.getLhs());
  }

  SmallVector<int64_t> order = instructionOrder(tile::axesOf(product), rows.name);
  size_t fragmentCount = held.size();
  if (Value accumulator = product.getAccumulator())
    for (int64_t index : order)
      held.push_back(values.at(accumulator)[index]);
  held = b.fenceProducts(held);
  ArrayRef<Value> fragments = ArrayRef(held).take_front(fragmentCount),
                  before = ArrayRef(held).drop_front(fragmentCount);

  Registers results(order.size());
  size_t done = 0;
  int64_t widest = mostColumnsFor(groups(), *deviceOf(program).gpu);
  for (int64_t row = 0; row < rows.extent; row += roles.getWarps() * simt::kWarpRows) {
    for (int64_t column = 0; column < columns.extent; column += widest) {
      int64_t width = std::min(widest, columns.extent - column);
      Registers sums(before.empty() ? before : before.slice(done, width / 2));
      for (int64_t k = 0; k < contracted.extent; k += simt::productStepOf(right.buffer.elementBytes())) {
        MatrixOperand a = left.buffer ? left.at(b, row, k)
                                      : MatrixOperand{Registers(fragments.slice(k / (2 * termsInWord), 4))};
        sums =
            b.matrixProduct(right.buffer.getTile().getElementType(), width, a, right.at(b, column, k), sums);
      }
      for (Value sum : sums)
        results[order[done++]] = sum;
    }
    fragments = fragments.drop_front(left.buffer ? 0 : contracted.extent / (2 * termsInWord));
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  values[product] = results;
}

void Lowering::lower(simt::WaitOp wait) {
  // ptxas hoists a wait above arithmetic that does not depend on it, which undoes the overlap. It moves
  // nothing across a performance-monitor event, which costs one issue slot.
  if (!isa_and_present<simt::ProductOp, simt::PassTurnOp, simt::WaitOp, scf::ForOp>(wait->getPrevNode()) &&
      !wait.getInputs().empty())
    NVVM::PMEventOp::create(b, IntegerAttr(), b.getI32IntegerAttr(0));
  Registers running;
  for (Value input : wait.getInputs())
    running.append(values.at(input));
  bind(wait.getResults(), b.waitForProducts(wait.getPending(), running));
}

// A turn's barrier counts two groups: the one that waits at it, and the one before, which only arrives.
static constexpr int64_t kTurnThreads = 2 * simt::kGroupWarps * simt::kWarpLanes;

void Lowering::lower(simt::TakeTurnOp) { b.barrier(b.add(group, kFirstTurnBarrier), kTurnThreads); }

void Lowering::lower(simt::PassTurnOp) {
  Value next = b.digit(b.add(group, 1), 1, groups());
  b.barrierArrive(b.add(next, kFirstTurnBarrier), kTurnThreads);
}

/// The last group gives the first its first turn.
void Lowering::startTurns() {
  Value isLast = b.compare(arith::CmpIPredicate::uge, warp, b.int32(roles.getWarps() - simt::kGroupWarps));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, isLast).thenBlock());
  b.barrierArrive(b.int32(kFirstTurnBarrier), kTurnThreads);
}

/// The first group takes the turn that is left over, so that no barrier is half full at exit.
void Lowering::endTurns() {
  Value isFirst = b.compare(arith::CmpIPredicate::ult, warp, b.int32(simt::kGroupWarps));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(scf::IfOp::create(b, isFirst).thenBlock());
  b.barrier(b.int32(kFirstTurnBarrier), kTurnThreads);
}

} // namespace nautilus::nvidia

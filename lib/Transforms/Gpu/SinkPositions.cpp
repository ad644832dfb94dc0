#include "Support.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

/// A tile that takes no more is cheaper kept than redone.
static constexpr int64_t kMostKeptRegisters = 4;

/// Whether the value is a long tile of integers made of positions and shorter values alone.
static bool isCheapToRedo(Value value, const Layouts &layouts, int depth = 8) {
  auto isLong = [&](Value each) { return layouts.registersOf(tile::axesOf(each)) > kMostKeptRegisters; };
  Operation *op = value.getDefiningOp();
  return depth > 0 && isa_and_present<tile::IotaOp, tile::MapOp, tile::CastOp, tile::BroadcastOp>(op) &&
         tile::elementTypeOf(value).isInteger() && isLong(value) &&
         llvm::all_of(op->getOperands(), [&](Value input) {
           return !isLong(input) || isCheapToRedo(input, layouts, depth - 1);
         });
}

static void sinkInto(Operation *user, const Layouts &layouts) {
  for (OpOperand &operand : user->getOpOperands()) {
    Value value = operand.get();
    if (value.getParentBlock() == user->getBlock() || !isCheapToRedo(value, layouts))
      continue;
    Operation *copy = OpBuilder(user).clone(*value.getDefiningOp());
    operand.set(copy->getResult(0));
    sinkInto(copy, layouts);
  }
}

LogicalResult sinkPositions(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr) -> LogicalResult {
    Layouts layouts(kernel);
    if (!layouts)
      return kernel.emitError("has no layouts; run nautilus-assign-layouts first");
    kernel.walk([&](Operation *op) {
      if (!op->getParentOfType<simt::StageOp>())
        sinkInto(op, layouts);
    });
    eraseDeadOperations(kernel);
    return success();
  });
}

} // namespace nautilus

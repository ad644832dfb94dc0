#include "DepthFirst.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus::nvidia {

static bool isArithmetic(Operation *op) {
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op))
    return !assembly.getHasSideEffects() && !assembly.getAsmString().contains("ld.global");
  return op->getNumRegions() == 0 && !op->hasTrait<OpTrait::IsTerminator>() && isMemoryEffectFree(op);
}

/// Work that was written before one of these stays before it.
static bool endsPhase(Operation *op) {
  if (auto assembly = dyn_cast<LLVM::InlineAsmOp>(op))
    return assembly.getAsmString().starts_with("ldmatrix");
  return op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() || isa<NVVM::PMEventOp>(op);
}

/// Moves what `root` needs of the waiting operations before `point`, operands first.
static void place(Operation *root, Operation *point, DenseSet<Operation *> &waiting) {
  SmallVector<std::pair<Operation *, unsigned>> path = {{root, 0}};
  while (!path.empty()) {
    auto [op, next] = path.back();
    if (next == op->getNumOperands()) {
      if (op != point)
        op->moveBefore(point);
      path.pop_back();
      continue;
    }
    ++path.back().second;
    if (Operation *source = op->getOperand(next).getDefiningOp(); waiting.erase(source))
      path.emplace_back(source, 0);
  }
}

void orderDepthFirst(Block *block) {
  DenseSet<Operation *> waiting;
  SmallVector<Operation *> inOrder;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block))) {
    if (isArithmetic(op)) {
      waiting.insert(op);
      inOrder.push_back(op);
      continue;
    }
    place(op, op, waiting);
    if (!endsPhase(op))
      continue;
    auto endsChain = [&](Operation *each) {
      return llvm::none_of(each->getUsers(), [&](Operation *user) { return waiting.contains(user); });
    };
    for (Operation *last : llvm::filter_to_vector(inOrder, endsChain))
      if (waiting.erase(last))
        place(last, op, waiting);
    inOrder.clear();
  }
}

} // namespace nautilus::nvidia

#pragma once

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/LoopGraph.h"

namespace nautilus {

/// Divides the loop's body among the warps' nodes, and gives each its kind and name.
void clusterOperations(LoopGraph &graph);

/// `name`, or the first of "name.2", "name.3", ... that is not taken.
std::string unusedName(const std::string &name, llvm::function_ref<bool(llvm::StringRef)> isTaken);

/// What operations take, for all computing warps in step.
struct LoopCosts {
  const GpuFacts &gpu;
  Layouts layouts;
  int64_t threads = 0;

  int64_t registersOf(mlir::Type type) const;
  /// Fills in the node's cycles, load and scratch. Returns how much later than its end its results are ready.
  int64_t priceWork(llvm::ArrayRef<mlir::Operation *> operations, modulo::Node &node) const;
  int64_t cyclesOf(simt::ProductOp product) const;
  int64_t cyclesToCopy(simt::SlotType slot) const;
};

} // namespace nautilus

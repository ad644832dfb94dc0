#pragma once

#include "nautilus/Analysis/Program.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Dialect/Simt/Ops.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

namespace nautilus {

inline mlir::LogicalResult
forEachKernel(ProgramOp program, llvm::function_ref<mlir::LogicalResult(tile::KernelOp, RolesAttr)> apply) {
  program.getContext()->loadDialect<simt::SimtDialect>();
  for (auto kernel : program.getOps<tile::KernelOp>()) {
    RolesAttr roles = rolesOf(program, kernel.getSymName());
    if (!roles)
      return mlir::emitError(kernel.getLoc())
             << "kernel '" << kernel.getSymName() << "' has no roles; run nautilus-choose-roles first";
    if (mlir::failed(apply(kernel, roles)))
      return mlir::failure();
  }
  return mlir::success();
}

inline mlir::InFlightDiagnostic refuse(tile::KernelOp kernel) {
  return mlir::emitError(kernel.getLoc()) << "illegal schedule for kernel '" << kernel.getSymName() << "': ";
}

inline void eraseDeadOperations(mlir::Operation *root) {
  root->walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>([&](mlir::Operation *op) {
    if (op != root && mlir::isOpTriviallyDead(op))
      op->erase();
  });
}

/// Whether the value is 0 throughout.
inline bool isZero(mlir::Value value) {
  while (auto broadcast = value.getDefiningOp<tile::BroadcastOp>())
    value = broadcast.getInput();
  return mlir::matchPattern(value, mlir::m_AnyZeroFloat()) || mlir::matchPattern(value, mlir::m_Zero());
}

} // namespace nautilus

#include "Upstream.h"

#include "nautilus/Import/Import.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace nautilus {

void registerImportedDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
                  linalg::LinalgDialect, math::MathDialect, ml_program::MLProgramDialect, scf::SCFDialect,
                  tensor::TensorDialect>();
}

std::optional<import::Structure> import::structureOf(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return std::nullopt;
  Structure structure{structured.getIndexingMapsArray()};
  for (utils::IteratorType type : structured.getIteratorTypesArray())
    structure.reduces.push_back(type == utils::IteratorType::reduction);
  for (OpOperand *operand : structured.getOpOperandsMatchingBBargs())
    structure.arguments.push_back(operand->getOperandNumber());
  return structure;
}

} // namespace nautilus

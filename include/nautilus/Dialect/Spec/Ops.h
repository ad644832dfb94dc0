#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"

#include "nautilus/Dialect/Spec/Dialect.dialect-decls.inc"
#define GET_OP_CLASSES
#include "nautilus/Dialect/Spec/Ops.op-decls.inc"

namespace nautilus {

inline llvm::SmallVector<Expr> exprsOf(mlir::ArrayAttr array) {
  return llvm::to_vector(array.getAsRange<Expr>());
}

inline mlir::ArrayAttr arrayOf(mlir::MLIRContext *context, llvm::ArrayRef<Expr> exprs) {
  return mlir::ArrayAttr::get(context, llvm::SmallVector<mlir::Attribute>(exprs));
}

mlir::ParseResult parseKind(mlir::OpAsmParser &parser, mlir::IntegerAttr &kind);
void printKind(mlir::OpAsmPrinter &printer, mlir::Operation *, mlir::IntegerAttr kind);

} // namespace nautilus

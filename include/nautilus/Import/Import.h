// Specs from functions over `linalg`, `tensor`, `arith` and `math`.
#pragma once

#include "nautilus/Dialect/Spec/SpecFile.h"

namespace nautilus {

void registerImportedDialects(mlir::DialectRegistry &registry);

/// Registers `nautilus-import`, which puts a spec in the place of each public function.
void registerImportPass();

/// As `parseSpecText`, for a file of specs or one of functions.
mlir::OwningOpRef<mlir::ModuleOp> readSpecs(llvm::StringRef bytes, llvm::StringRef fileName,
                                            mlir::MLIRContext *context);

} // namespace nautilus

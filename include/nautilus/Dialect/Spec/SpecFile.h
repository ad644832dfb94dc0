// Reads spec files as users really have them.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace nautilus {

/// Parses and verifies the first buffer of `sources`, and returns a module whose ops are all SpecOps, at
/// least one. Otherwise it reports located errors to the context's handler (a SourceMgrDiagnosticHandler over
/// `sources` shows the line) and returns null. It accepts a byte-order mark, CRLF and a `module { }` around
/// the specs, and loads the dialect itself.
mlir::OwningOpRef<mlir::ModuleOp> parseSpecFile(llvm::SourceMgr &sources, mlir::MLIRContext *context);

/// The same for a text in memory; `fileName` appears in locations.
mlir::OwningOpRef<mlir::ModuleOp> parseSpecText(llvm::StringRef text, llvm::StringRef fileName,
                                                mlir::MLIRContext *context);

/// The candidate that `name` most likely misspells, or an empty string.
llvm::StringRef closestName(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> candidates);

} // namespace nautilus

// Reads spec files as users really have them.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace nautilus {

/// A file's text in UTF-8, with no byte-order mark.
std::string decodeText(llvm::StringRef bytes);

/// Parses and verifies a file's text, and returns a module whose ops are all SpecOps, at least one. Otherwise
/// it reports errors, located in `fileName`, to the context's handler and returns null. It accepts a
/// byte-order mark, CRLF and a `module { }` around the specs, and loads the dialect itself.
mlir::OwningOpRef<mlir::ModuleOp> parseSpecText(llvm::StringRef bytes, llvm::StringRef fileName,
                                                mlir::MLIRContext *context);

/// The candidate that `name` most likely misspells, or an empty string.
llvm::StringRef closestName(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> candidates);

} // namespace nautilus

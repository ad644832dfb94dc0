// Assemblers and linkers, which run as child processes.
#pragma once

#include "mlir/IR/Location.h"

namespace nautilus {

struct ToolResult {
  bool succeeded = false;
  std::string output, messages;
};

/// Runs `program arguments INPUT -o OUTPUT` in a temporary folder. Fails only if that cannot be set up.
mlir::FailureOr<ToolResult> runTool(llvm::StringRef program, llvm::ArrayRef<llvm::StringRef> arguments,
                                    llvm::StringRef inputName, llvm::StringRef input, mlir::Location where);

} // namespace nautilus

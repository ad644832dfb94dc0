#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// A pass over a program. It has no options, since the program's attributes hold every choice, so it does the
/// same when run alone on printed text.
struct Step {
  llvm::StringLiteral name, summary;
  mlir::LogicalResult (*run)(ProgramOp);
};

} // namespace nautilus

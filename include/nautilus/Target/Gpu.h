#pragma once

#include "nautilus/Target/Target.h"

namespace nautilus {

/// Turns each `tile.kernel`, with its layouts and channels, into an `llvm.func` that one thread runs.
mlir::LogicalResult lowerToThreads(ProgramOp program);

/// The variant's `assembly` is the final LLVM IR, and its `binary` a code object if lld is installed.
mlir::FailureOr<Variant> assembleForAmd(ProgramOp program, Listings listings);

} // namespace nautilus

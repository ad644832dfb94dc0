// Stage 1 of a schedule. Each fills in its part of the FusionAttr, unless that is given.
#pragma once

#include "nautilus/Dialect/Spec/Ops.h"

namespace nautilus {

/// Which definitions are stored, and which of those share a kernel.
mlir::LogicalResult chooseFusion(ProgramOp program);
/// Which loops are split, into how many pieces.
mlir::LogicalResult chooseSplits(ProgramOp program);

} // namespace nautilus

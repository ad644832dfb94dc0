// Runs fused kernels as Ops.td defines them, one scalar at a time.
#pragma once

#include "nautilus/Analysis/FusedKernel.h"
#include "nautilus/Reference/Reference.h"

namespace nautilus::fusion {

/// Returns every tensor. Arithmetic is rounded to the program's real type; `seed` chooses the length of each
/// trip, and which points outside `live` are skipped. A breach of the ops' contract fails the running test.
reference::Inputs evaluateKernels(ProgramOp program, mlir::DictionaryAttr sizes, reference::Inputs inputs,
                                  unsigned seed);

} // namespace nautilus::fusion

#include "nautilus/Compiler/Stages.h"
#include "nautilus/Scheduler/Fusion.h"
#include "nautilus/Transforms/Fusion.h"

namespace nautilus {

llvm::ArrayRef<Step> fusionSteps() {
  static constexpr Step steps[] = {
      // First, since every later rewrite must know which roundings to leave alone.
      {"nautilus-normalise", "Fold constants and mark the roundings that must stay", normalise},
      // Before scans are expanded, as their levels are causal sums too.
      {"nautilus-chunk-sums", "Regroup a separable causal sum as a recurrence over chunks", chunkSums},
      {"nautilus-expand-scans", "Regroup each cumsum into levels of partial sums", expandScans},
      // A schedule can store only what has a name.
      {"nautilus-outline-reductions", "Give each distinct reduction a definition", outlineReductions},
      {"nautilus-regroup-products", "Choose the order of contractions and name operands", regroupProducts},
      {"nautilus-choose-fusion", "Decide which definitions each kernel stores", chooseFusion},
      {"nautilus-form-kernels", "Inline definitions into kernels", formKernels},
      // Before fusion, which finds a term's maximum by the term's identity.
      {"nautilus-hoist-factors", "Move invariant factors out of nested sums", hoistNestedFactors},
      {"nautilus-fuse-loops", "Join loops, deriving a repair for each dependent reduction", fuseLoops},
      // Before splits are chosen, as it changes the number of tasks.
      {"nautilus-split-indices", "Split a parallel index at its floordiv", splitIndices},
      {"nautilus-find-live", "Find the points that a loop may skip", findLivePoints},
      {"nautilus-choose-splits", "Decide which loops are spread over the device", chooseSplits},
      {"nautilus-split-reductions", "Split loops into pieces and derive their merge", splitReductions},
      // Last, since casts would hide factors from the algebra.
      {"nautilus-shape-products", "Give each matrix product two factors of one type", shapeProducts},
  };
  return steps;
}

} // namespace nautilus

#include "FusionCosts.h"

#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"

using namespace mlir;

namespace nautilus::fusion {

Rates::Rates(ProgramOp program) {
  const Device &device = deviceOf(program);
  // A CPU's figures are fixed, so that its kernels are cut alike on every host.
  if (!device.gpu) {
    multiplyAdd = 1;
    byte = 16;
    launch = 2e6;
    return;
  }
  double operationsPerSecond = device.processors * device.hertz * device.gpu->arithmeticLanes;
  bool isNarrow = llvm::any_of(exprsOf(program.getParameters()), [](Expr tensor) {
    return isReal(tensor.element()) && bytesOf(tensor.element()) <= 2;
  });
  // A multiply-add is two operations, and a good kernel reaches two thirds of the matrix units' peak.
  multiplyAdd = isNarrow ? 3.0 * device.gpu->arithmeticLanes / device.gpu->matrixFlops : 1;
  tile = isNarrow ? tile : tile / 2;
  byte = operationsPerSecond / device.memoryBytesPerSecond;
  launch = operationsPerSecond * 1e-6;
}

static double operationsOf(Expr expr, const Definitions &definitions, const DenseSet<Expr> &stored) {
  double count = 0;
  forEachNode(expr, [&](Expr node) {
    Kind kind = node.kind();
    if (kind == Kind::Read)
      count += !definitions.findRead(node) || stored.contains(node.tensor()) ? kCostOfRead : 0;
    else if (isElementwise(kind))
      count += (kind >= Kind::Exp && kind <= Kind::Erf) || kind == Kind::Pow ? 8 : 1;
  });
  return count;
}

DenseMap<Expr, Cost> costsOf(const Definitions &definitions, const DenseSet<Expr> &stored,
                             ProgramOp program) {
  Rates rates(program);
  DenseMap<Expr, Cost> costs;
  for (const Definition &definition : definitions.all()) {
    Expr value = definition.value;
    bool reduces = isReduction(value.kind());
    Cost cost;
    cost.size = typicalVolume(definition.indices, program);
    cost.varies.assign(definition.indices.size(), reduces);
    cost.isMatrixProduct =
        value.is(Kind::Sum) && sidesOf(factorsOf(value.body()), value.binders(), {}, program);
    cost.ownWork =
        cost.size * (reduces ? typicalVolume(value.binders(), program) : 1) *
        (cost.isMatrixProduct ? rates.multiplyAdd : operationsOf(value, definitions, stored) + reduces);
    cost.carriesReduction = reduces;
    cost.carriesMatrixProduct = cost.isMatrixProduct;
    cost.carriesArgument = value.is(Kind::Argmax) || value.is(Kind::Argmin);
    cost.largestReduction = reduces ? cost.size : 0;
    cost.longestLoop = reduces ? typicalVolume(value.binders(), program) : 0;

    // The dearest of what it reads stands for all, since they may share their own producers.
    double inlined = 0;
    for (Expr read : readsOf(value)) {
      if (!definitions.findRead(read) || stored.contains(read.tensor()))
        continue;
      const Cost &other = costs.at(read.tensor());
      double volume = typicalVolume(read.freeIndices(), program);
      if (volume >= cost.size)
        inlined = std::max(inlined, other.work * volume / other.size);
      if (reduces) {
        if (dependsOnAny(read, value.binders()))
          cost.largestNested = std::max(cost.largestNested, other.largestReduction);
        continue;
      }
      cost.largestReduction = std::max(cost.largestReduction, other.largestReduction);
      cost.longestLoop = std::max(cost.longestLoop, other.longestLoop);
      if (volume >= cost.size) {
        cost.carriesReduction |= other.carriesReduction;
        cost.carriesMatrixProduct |= other.carriesMatrixProduct;
        cost.carriesArgument |= other.carriesArgument;
        cost.largestNested = std::max(cost.largestNested, other.largestNested);
      }
      for (auto [subscript, varies] : llvm::zip_equal(read.subscripts(), other.varies))
        for (auto [position, index] : llvm::enumerate(definition.indices))
          cost.varies[position] |= varies && subscript.dependsOn(index);
    }
    cost.work = cost.ownWork + inlined;
    costs[definition.tensor] = cost;
  }
  return costs;
}

} // namespace nautilus::fusion

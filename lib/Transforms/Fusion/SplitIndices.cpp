// In sum[k](x[m, k] * w[m floordiv 4, n, k]) both factors vary along m, so it is no matrix product. With m as
// 4 * m_group + m_in, only x varies along m_in, which can then be the rows.
#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

/// The sum over a kernel's matrix products of how often a tile can reuse its operands.
static double reuseOf(const Kernel &kernel, ProgramOp program) {
  Variation variation(kernel);
  double reuse = 0;
  auto tile = [&](Expr index) { return std::min(typicalVolume(index, program), 64.0); };
  for (const Loop &loop : kernel.loops)
    forEachSum(loop, [&](ArrayRef<Expr> binders, Expr term) {
      if (std::optional<Sides> sides = sidesOf(factorsOf(term), binders, variation, program))
        reuse += tile(sides->row) * tile(sides->column);
    });
  return reuse;
}

static Kernel splitAt(Kernel kernel, Expr index, int64_t width, ProgramOp program) {
  Names names = kernel.names(program);
  Expr group = Expr::index(names.fresh(index.label() + "_group"),
                           modulo(index.bound(), width).asInteger() == 0 ? floorDiv(index.bound(), width)
                                                                         : ceilDiv(index.bound(), width));
  Expr within = Expr::index(names.fresh(index.label() + "_in"), integerLike(index, width));
  kernel.rewriteExprs([&](Expr expr) { return simplify(substitute(expr, index, group * width + within)); });
  Expr *position = llvm::find(kernel.parallel, index);
  *position = within;
  kernel.parallel.insert(position, group);
  return kernel;
}

LogicalResult splitIndices(ProgramOp program) {
  rewriteKernels(program, [&](Kernel &kernel) {
    llvm::SetVector<Expr> quotients;
    kernel.forEachExpr([&](Expr expr) {
      forEachNode(expr, [&](Expr node) {
        if ((node.is(Kind::FloorDiv) || node.is(Kind::Mod)) && node.operand(0).is(Kind::Index) &&
            node.operand(1).asInteger() > 1)
          quotients.insert(Expr::apply(Kind::FloorDiv, node.operands()));
      });
    });
    for (Expr quotient : quotients) {
      Expr index = quotient.operand(0);
      int64_t width = *quotient.operand(1).asInteger();
      // A last group that overhangs is harmless if what it stores falls outside the tensors.
      auto endsWithIndex = [&](const Store &store) {
        return llvm::is_contained(llvm::zip(store.subscripts, store.tensor.shape()),
                                  std::tuple(index, index.bound()));
      };
      if (!llvm::is_contained(kernel.parallel, index) ||
          (modulo(index.bound(), width).asInteger() != 0 && !llvm::all_of(kernel.stores, endsWithIndex)))
        continue;
      Kernel split = splitAt(kernel, index, width, program);
      if (reuseOf(split, program) <= reuseOf(kernel, program))
        continue;
      emitRemark(kernel.location) << "kernel '" << kernel.name << "': index '" << index.label()
                                  << "' is split into groups of " << width << ", which share an operand";
      kernel = split;
    }
  });
  return success();
}

} // namespace nautilus

// In sum[k](x[m, k] * w[m floordiv 4, n, k]) both factors vary along m, so it is no matrix product. With m as
// 4 * m_group + m_in, only x varies along m_in, which can then be the rows. A product has one index for
// its rows, so on a GPU two short ones that the same factor has are joined.
#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

/// A side of a tile gains no more by being longer.
constexpr double kFullSide = 64;

/// The sum over a kernel's matrix products of how often a tile can reuse its operands.
static double reuseOf(const Kernel &kernel, ProgramOp program) {
  Variation variation(kernel);
  double reuse = 0;
  auto tile = [&](Expr index) { return std::min(typicalVolume(index, program), kFullSide); };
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

static Kernel joinAt(Kernel kernel, Expr outer, Expr inner, ProgramOp program) {
  const int64_t width = *inner.bound().asInteger();
  Expr joined =
      Expr::index(kernel.names(program).fresh(outer.label() + "_" + inner.label()), outer.bound() * width);
  kernel.rewriteExprs([&](Expr expr) {
    return simplify(substitute(expr, {outer, inner}, {floorDiv(joined, width), modulo(joined, width)}));
  });
  *llvm::find(kernel.parallel, inner) = joined;
  llvm::erase(kernel.parallel, outer);
  return kernel;
}

/// Null unless a pair of short indices gives more reuse as one.
static std::optional<Kernel> withPairJoined(const Kernel &kernel, ProgramOp program) {
  if (!deviceOf(program).gpu)
    return std::nullopt;
  for (Expr outer : kernel.parallel) {
    for (Expr inner : llvm::reverse(kernel.parallel)) {
      // A store with only one of them would be repeated.
      auto hasOne = [&](const Store &store) {
        Expr place = Expr::read(store.tensor, store.subscripts);
        return place.dependsOn(outer) != place.dependsOn(inner);
      };
      if (outer == inner || inner.bound().asInteger() < 2 ||
          typicalVolume({outer, inner}, program) > kFullSide || llvm::any_of(kernel.stores, hasOne))
        continue;
      if (Kernel joined = joinAt(kernel, outer, inner, program);
          reuseOf(joined, program) > reuseOf(kernel, program))
        return joined;
    }
  }
  return std::nullopt;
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
      if (reuseOf(withPairJoined(split, program).value_or(split), program) <= reuseOf(kernel, program))
        continue;
      emitRemark(kernel.location) << "kernel '" << kernel.name << "': index '" << index.label()
                                  << "' is split into groups of " << width << ", which share an operand";
      kernel = split;
    }
    while (std::optional<Kernel> joined = withPairJoined(kernel, program)) {
      emitRemark(kernel.location) << "kernel '" << kernel.name
                                  << "': two short indices that share an operand become one";
      kernel = *joined;
    }
  });
  return success();
}

} // namespace nautilus

// A loop of products, once its axes have layouts, as a problem of modulo scheduling.
//
// Nodes are named by the axis that a product contracts, so that names outlast a change of tiles:
//
//     product.d, wait.d    the product over d is issued, and is waited for
//     after.d              element-wise work and reductions on its result
//     before.j, pack.j     the work that makes the accumulator, and the left factor, of the product over j
//     load.x, stage.x      the threads read a tile of x into registers, or into shared memory
//     work                 what is left: it depends on no product
//
// A name that is taken gets ".2", ".3" and so on. A slot is taken with its first reader and released with its
// last wait, so neither is a node.
#pragma once

#include "nautilus/Analysis/LoopProblem.h"
#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Dialect/Simt/Ops.h"

namespace nautilus {

struct LoopGraph {
  /// The axis that the loop's last product contracts; unique in the kernel.
  std::string name;
  mlir::scf::ForOp loop;
  /// Why the loop cannot be reordered. If there is a reason, nothing below is filled in.
  std::string obstacle;

  modulo::Problem problem;
  /// For each of the warps' nodes. Scalar arithmetic on the trip's number is in none: it is redone where
  /// needed.
  std::vector<llvm::SmallVector<mlir::Operation *>> operations;

  /// The order as a schedule stores it.
  mlir::ArrayAttr spell(const modulo::Order &order) const;
  /// Nothing, and a `fault`, unless the list names each node once.
  std::optional<modulo::Order> read(mlir::Attribute list, std::string &fault) const;
};

/// One for each loop whose own body issues a product.
std::vector<LoopGraph> loopGraphsOf(tile::KernelOp kernel, RolesAttr roles, const GpuFacts &gpu);

/// Where a value of the loop's body comes from: itself, or for a carried one what the trip before yielded.
struct Origin {
  mlir::Value value;
  int64_t distance = 0;
};
Origin originOf(mlir::Value value, mlir::scf::ForOp loop);

inline simt::WaitOp waitOf(simt::ProductOp product) {
  return llvm::cast<simt::WaitOp>(*product->user_begin());
}

/// The products between which the groups of warps pass their turn, as positions [first, last] in the order.
std::optional<std::pair<size_t, size_t>> turnOf(const LoopGraph &graph, const modulo::Order &order,
                                                RolesAttr roles);

} // namespace nautilus

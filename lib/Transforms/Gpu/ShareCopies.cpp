// The two blocks of a cluster take neighbouring tasks. Whether those want the same box depends on the sizes
// at run time, so each producer works out its peer's offsets beside its own, and compares.
#include "Support.h"

#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

static void compareWithPeer(Block &block, IRMapping &ofPeer) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    auto copy = dyn_cast<simt::CopyOp>(op);
    if (copy && isa<scf::ForOp>(copy->getParentOp())) {
      Value same = arith::ConstantOp::create(builder, builder.getBoolAttr(true));
      for (Value offset : copy.getOffsets())
        if (Value other = ofPeer.lookupOrNull(offset))
          same = tile::MapOp::create(
              builder, Kind::And,
              ValueRange{same, tile::MapOp::create(builder, Kind::Equal, ValueRange{offset, other})});
      copy.getCommonMutable().assign(same);
    } else if (isa<scf::ForOp>(op) && !isMemoryEffectFree(&op)) {
      compareWithPeer(op.getRegion(0).front(), ofPeer);
    } else if (!copy && llvm::any_of(inputsOf(&op), [&](Value input) { return ofPeer.contains(input); })) {
      builder.clone(op, ofPeer);
    }
  }
}

LogicalResult shareCopies(ProgramOp program) {
  return forEachKernel(program, [](tile::KernelOp kernel, RolesAttr roles) -> LogicalResult {
    if (roles.getCluster() == 1)
      return success();
    if (roles.getCluster() != 2)
      return refuse(kernel) << "cluster is " << roles.getCluster() << ", but must be 1 or 2";
    if (kernel.getOps<simt::RoleOp>().empty())
      return refuse(kernel) << "a cluster shares bulk copies, and this kernel has none; set cluster = 1";
    if (hasUnevenTasks(kernel))
      return refuse(kernel)
             << "the blocks of a cluster keep step, but their loops differ in length; set cluster = 1";
    Block *producer = (*kernel.getOps<simt::RoleOp>().begin()).getBody();
    auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), producer);
    IRMapping ofPeer;
    ofPeer.map(kernel.getBody()->getArgument(0), simt::PeerTaskOp::create(builder, builder.getI64Type()));
    compareWithPeer(*producer, ofPeer);
    explain(kernel) << "roles: pairs of blocks multicast the boxes that both want";
    return success();
  });
}

} // namespace nautilus

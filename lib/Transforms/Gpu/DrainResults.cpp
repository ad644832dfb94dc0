#include "Support.h"

#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/MatrixProducts.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Transforms/Gpu.h"

using namespace mlir;

namespace nautilus {

static void drain(tile::StoreOp store, simt::ProductOp product, int64_t bytesForEachWarp) {
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  Type element = tile::elementTypeOf(store.getValue());
  tile::Axis rows = {product.getRowsAttr(), simt::kWarpRows}, columns = product.columnAxis();
  columns.extent = std::gcd<int64_t>(columns.extent, 64);
  auto panel = builder.getAttr<simt::BufferAttr>(cast<tile::TileType>(tile::tileOf({rows, columns}, element)),
                                                 columns.name);
  int64_t depth = std::min<int64_t>(2, llvm::alignDown(bytesForEachWarp, kBufferAlignment) / panel.bytes());
  if (depth == 0)
    return;
  simt::DrainOp::create(builder, store.getValue(), store.getTensor(), store.getOffsets(), store.getAlong(),
                        panel, depth);
  explain(store) << "result: " << store.getTensor().label() << " leaves by bulk copy";
  store.erase();
}

LogicalResult drainResults(ProgramOp program) {
  return forEachKernel(program, [&](tile::KernelOp kernel, RolesAttr roles) {
    int64_t room =
        deviceOf(program).gpu->sharedBytes - kSharedReserve - SharedMemory(kernel, roles.getWarps()).bytes;
    SmallVector<simt::ProductOp> products;
    kernel.walk([&](simt::ProductOp product) { products.push_back(product); });
    IntegerFacts facts(program);
    kernel.walk([&](tile::StoreOp store) {
      Value value = store.getValue();
      auto *source = llvm::find_if(products, [&](simt::ProductOp product) {
        return tile::axesOf(product) == tile::axesOf(value) &&
               product.columnAxis().name == contiguousAxis(store.getAlong());
      });
      // Wider elements already fill whole sectors as they lie in the registers. A bulk store would fault at a
      // negative offset, but such a store has a mask.
      if (room > 0 && !kernel->hasAttr(kHalvedName) && source != products.end() && !store.getMask() &&
          bytesOf(store.getTensor().element()) == 2 &&
          bulkCopyObstacle(store.getTensor(), store.getOffsets(), store.getAlong(), value.getType(), program,
                           facts)
              .empty())
        drain(store, *source, room / roles.getWarps());
    });
    return success();
  });
}

} // namespace nautilus

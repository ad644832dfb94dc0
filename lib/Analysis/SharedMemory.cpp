#include "nautilus/Analysis/SharedMemory.h"

namespace nautilus {

int64_t offsetInSlot(simt::SlotType slot, size_t buffer) {
  while (buffer < slot.getBuffers().size() && slot.getBuffers()[buffer].getView())
    --buffer;
  int64_t offset = 0;
  for (simt::BufferAttr before : slot.getBuffers().take_front(buffer))
    offset += llvm::alignTo(before.bytes(), kBufferAlignment);
  return offset;
}

SharedMemory::SharedMemory(tile::KernelOp kernel, int64_t warps) {
  auto take = [&](int64_t size) { return std::exchange(bytes, bytes + size); };
  kernel.walk([&](mlir::Operation *op) {
    if (auto drain = llvm::dyn_cast<simt::DrainOp>(op))
      drainBytes = std::max<int64_t>(
          drainBytes, llvm::alignTo(drain.getDepth() * drain.getPanel().bytes(), kBufferAlignment));
    if (!llvm::isa<simt::GetOp, simt::StageOp>(op))
      return;
    auto slot = llvm::cast<simt::SlotType>(op->getResult(0).getType());
    if (!channels.contains(slot))
      channels[slot].slots = take(slot.getDepth() * bytesOfSlot(slot));
  });
  drains = take(warps * drainBytes);
  kernel.walk(
      [&](simt::CopyOp copy) { channels[copy.getSlot().getType()].isCommon |= bool(copy.getCommon()); });
  kernel.walk([&](simt::PutOp put) {
    Channel &channel = channels[put.getType()];
    channel.full = take(put.getType().getDepth() * kBarrierBytes);
    channel.empty = take(put.getType().getDepth() * kBarrierBytes);
  });
}

} // namespace nautilus

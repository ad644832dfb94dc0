// What NVIDIA's GPUs add to the lowering: roles, bulk copies and two kinds of product.
#pragma once

#include "../Gpu/Lowering.h"
#include "Instructions.h"

namespace nautilus::nvidia {

/// Named barriers. Group g waits for its turn at kFirstTurnBarrier + g.
inline constexpr int64_t kBlockBarrier = 0, kConsumerBarrier = 1, kFirstTurnBarrier = 2;

class Lowering : public GpuLowering {
public:
  Lowering(tile::KernelOp kernel, RolesAttr roles, Instructions &instructions)
      : GpuLowering(kernel, roles, instructions), b(instructions) {}
  /// Puts a function before the kernel.
  mlir::LogicalResult run();

private:
  using GpuLowering::lower;

  // LowerKernel.cpp
  void lowerRoles(simt::RoleOp producer, simt::RoleOp consumer);
  void lowerTasks(mlir::Block &block, bool computes);
  void lowerOperation(mlir::Operation *op) override;
  Value convert(Value input, Element from, Element to) override;
  void synchronise() override { b.barrier(b.int32(kConsumerBarrier), computingThreads()); }
  Value walkTasks();
  void bindTask(Value number);
  void lower(simt::PeerTaskOp peer);

  // LowerChannels.cpp
  void setUpChannels();
  void outlastPeer();
  void lower(simt::PutOp put);
  void lower(simt::CopyOp copy);
  void lower(simt::GetOp get);
  void lower(simt::ReleaseOp release);
  void lower(simt::NoSlotOp none);
  void lower(simt::DrainOp drain);
  Value takeSlot(simt::SlotType channel, int64_t barriers, bool firstParity);
  Value barrierOf(int64_t barriers, Value slot);
  Value tensorMap(Expr tensor, mlir::ArrayAttr along, simt::BufferAttr buffer, int64_t cuts = 1);
  Registers coordinatesOf(mlir::ValueRange offsets);

  // LowerWarpProducts.cpp
  void multiplyInWarp(simt::ProductOp product);
  bool copyDirectly(tile::LoadOp load, simt::BufferAttr buffer, Value start) override;
  void commitCopies() override;
  void waitForCopies(int64_t pending) override;
  void lower(tile::StoreOp store) override;

  // LowerProducts.cpp
  void lower(simt::PackOp pack) override;
  void lower(simt::ProductOp product) override;
  void publishToProducts() override { b.fenceAsyncProxy(); }
  /// The order in which matrix instructions take a tile's registers.
  llvm::SmallVector<int64_t> instructionOrder(llvm::ArrayRef<tile::Axis> axes, mlir::StringAttr rowName,
                                              int64_t unit = 2) const;
  void lower(simt::WaitOp wait);
  void lower(simt::TakeTurnOp);
  void lower(simt::PassTurnOp);
  /// Four words for each 16 columns of each 16 rows that the warp holds.
  Registers fragmentsOf(Value value, mlir::StringAttr rows);
  void startTurns();
  void endTurns();
  int64_t groups() const { return roles.getWarps() / simt::kGroupWarps; }

  Instructions &b;
  bool walksInPairs = false;
  Value warp, group, descriptorBase;
  /// In a cluster: this block's place, and its peer's task.
  Value rank, peerTask;
  /// For each set of barriers, a variable that counts the slots taken.
  llvm::DenseMap<int64_t, Value> counters;
};

} // namespace nautilus::nvidia

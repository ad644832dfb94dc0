// One kernel on its way from tiles to the scalar code of a thread. Each family of operations has a file.
#pragma once

#include "Instructions.h"

#include "nautilus/Analysis/IntegerFacts.h"
#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Target/Target.h"

namespace nautilus::nvidia {

/// Named barriers. Group g waits for its turn at kFirstTurnBarrier + g.
inline constexpr int64_t kBlockBarrier = 0, kConsumerBarrier = 1, kFirstTurnBarrier = 2;

class Lowering {
public:
  Lowering(tile::KernelOp kernel, RolesAttr roles);
  /// Puts a function before the kernel.
  mlir::LogicalResult run();

private:
  // LowerKernel.cpp
  void lowerRoles(simt::RoleOp producer, simt::RoleOp consumer);
  void lowerTasks(mlir::Block &block, bool computes);
  void lowerBlock(mlir::Block &block);
  void lowerOperation(mlir::Operation *op);
  Value walkTasks();
  void bindTask(Value number);
  void lower(simt::PeerTaskOp peer);
  void lower(mlir::scf::ForOp loop);
  void lower(mlir::scf::IfOp branch);
  void lower(tile::ShortcutOp shortcut);
  Registers choose(Value condition, llvm::function_ref<Registers()> then,
                   llvm::function_ref<Registers()> otherwise);
  Registers yieldedBy(mlir::Block &block, mlir::TypeRange types);
  Value argument(const KernelArgument &wanted);
  Value sizeOf(Expr size);
  int64_t registerCount(mlir::Type type) const;
  void bind(mlir::ValueRange results, mlir::ValueRange registers);
  /// A value's registers, repeated to fill a tile of more axes.
  Registers spread(Value value, llvm::ArrayRef<tile::Axis> axes);
  Value scalar(Value value) { return values.at(value).front(); }
  int64_t computingThreads() const { return roles.getWarps() * simt::kWarpLanes; }
  Value sharedAt(int64_t offset) { return b.add(sharedBase, offset); }

  // LowerArithmetic.cpp
  void lower(mlir::arith::ConstantOp constant);
  void lower(tile::SizeOp size);
  void lower(tile::IotaOp iota);
  void lower(tile::BroadcastOp broadcast);
  void lower(tile::MapOp map);
  void lower(tile::CastOp cast);
  Value function(Kind kind, mlir::ValueRange inputs);
  Value convert(Value input, Element from, Element to);
  /// The part of a position along the axis that this thread's number contributes; i32.
  Value positionOfThread(tile::Axis axis);

  // LowerReductions.cpp
  void lower(tile::ReduceOp reduce);
  void lower(tile::DotOp dot);
  void lower(simt::PartialSumOp sum);
  void lower(simt::FinishSumOp sum);
  Registers reduceInThread(Kind combiner, Value input, llvm::ArrayRef<tile::Axis> kept);
  Registers reduceAcrossThreads(Kind combiner, Registers partial, llvm::ArrayRef<tile::Axis> reduced);
  void reduceAcrossWarps(Kind combiner, llvm::MutableArrayRef<Value> partial, simt::Digit digit);

  // LowerAccesses.cpp
  struct Access;
  void lower(tile::LoadOp load);
  void lower(tile::StoreOp store);
  /// Calls `move` with how many neighbours one instruction may take, in two branches if that varies.
  Registers withWidth(const Access &access, llvm::function_ref<Registers(int64_t)> move);
  void
  forEachRun(const Access &access, int64_t width,
             llvm::function_ref<void(llvm::ArrayRef<int64_t> registers, Value address, Value inside)> visit);
  Value strideOf(Expr tensor, size_t dimension);
  /// Whether this thread is the first of those that hold the same elements; null if each is alone.
  Value ownsTile(llvm::ArrayRef<tile::Axis> axes);

  // LowerChannels.cpp
  void setUpChannels();
  void outlastPeer();
  void lower(simt::PutOp put);
  void lower(simt::CopyOp copy);
  void lower(simt::GetOp get);
  void lower(simt::ReleaseOp release);
  void lower(simt::NoSlotOp none);
  void lower(simt::StageOp stage);
  void lower(simt::DrainOp drain);
  Value takeSlot(simt::SlotType channel, int64_t barriers, bool firstParity);
  Value barrierOf(int64_t barriers, Value slot);
  Value tensorMap(Expr tensor, mlir::ArrayAttr along, simt::BufferAttr buffer, int64_t cuts = 1);
  Registers coordinatesOf(mlir::ValueRange offsets);
  Value swizzledOffset(simt::BufferAttr buffer, Value row, Value column);

  // LowerProducts.cpp
  void lower(simt::PackOp pack);
  void lower(simt::ProductOp product);
  void lower(simt::WaitOp wait);
  void lower(simt::TakeTurnOp);
  void lower(simt::PassTurnOp);
  /// Four words for each 16 columns of each 16 rows that the warp holds.
  Registers fragmentsOf(Value value, mlir::StringAttr rows);
  void startTurns();
  void endTurns();
  int64_t groups() const { return roles.getWarps() / simt::kGroupWarps; }

  tile::KernelOp kernel;
  ProgramOp program;
  RolesAttr roles;
  Instructions b;
  IntegerFacts facts;
  SharedMemory shared;
  Layouts layouts;

  mlir::Block *entry = nullptr;
  KernelInterface interface;
  bool walksInPairs = false;
  Value thread, warp, group, sharedBase, descriptorBase;
  /// In a cluster: this block's place, its peer's task, and whether its own task is more than a stand-in.
  Value rank, peerTask, hasOwnTask;
  llvm::DenseMap<Value, Registers> values;
  /// For each set of barriers, a variable that counts the slots taken.
  llvm::DenseMap<int64_t, Value> counters;
  mlir::Operation *unknown = nullptr;
};

} // namespace nautilus::nvidia

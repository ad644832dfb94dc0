// One kernel on its way from tiles to the scalar code of a thread: the part that all GPUs share. Each family
// of operations has a file.
#pragma once

#include "Instructions.h"

#include "nautilus/Analysis/IntegerFacts.h"
#include "nautilus/Analysis/Layouts.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/SharedMemory.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Target/Target.h"

namespace nautilus {

inline constexpr llvm::StringLiteral kSharedSymbol = "nautilus_shared";

/// Each puts a function before the kernel.
mlir::LogicalResult lowerForNvidia(tile::KernelOp kernel, RolesAttr roles);
mlir::LogicalResult lowerForAmd(tile::KernelOp kernel, RolesAttr roles);

class GpuLowering {
public:
  using Value = mlir::Value;
  GpuLowering(tile::KernelOp kernel, RolesAttr roles, GpuInstructions &instructions);
  virtual ~GpuLowering() = default;

protected:
  struct Access {
    Expr tensor;
    mlir::ValueRange offsets;
    mlir::ArrayAttr along;
    llvm::ArrayRef<tile::Axis> axes;
    Value mask;

    std::optional<tile::Axis> axisOf(size_t dimension) const {
      return tile::findAxis(axes, llvm::cast<mlir::StringAttr>(along[dimension]));
    }
  };
  static Access accessOf(tile::LoadOp load) {
    return {load.getTensor(), load.getOffsets(), load.getAlong(), tile::axesOf(load)};
  }

  /// An access with scalar offsets and two axes, of which one is contiguous.
  struct Box {
    tile::Axis rows, columns;
    Value corner, rowBytes; // i64
    /// How many are inside the tensor; i32. No rows are if the box is not wanted, and null stands for all
    /// columns.
    Value rowsLeft, columnsLeft;
    /// The rest holds only if this does. It is null if known.
    Value startsInside;
  };

  /// A position along an axis: the part that a thread's number gives (an i32), and the part that is known.
  struct Position {
    Value ofThread;
    int64_t fixed = 0;
  };

  // What each vendor supplies.
  virtual void lower(simt::PackOp pack) = 0;
  virtual void lower(simt::ProductOp product) = 0;
  /// A barrier of the computing threads, which orders their accesses to shared memory.
  virtual void synchronise() = 0;
  /// Makes what threads wrote to shared memory visible to the matrix units.
  virtual void publishToProducts() {}
  /// Starts to copy the load's tile into the buffer at `start`, past the registers; false if it cannot.
  virtual bool copyDirectly(tile::LoadOp load, simt::BufferAttr buffer, Value start) { return false; }
  /// Ends one stage's direct copies, if it had any; and waits for all but the latest stages'.
  virtual void commitCopies() {}
  virtual void waitForCopies(int64_t pending) {}
  /// A value's registers as they cross a branch or a loop's edge; and back, taking them from the front.
  virtual Registers toCarried(Registers registers, mlir::Type type) { return registers; }
  virtual Registers takeCarried(mlir::ValueRange &carried, mlir::Type type);
  /// Marks a condition as mostly true.
  virtual Value usually(Value condition) { return condition; }

  // LowerControl.cpp
  mlir::LLVM::LLVMFuncOp openFunction();
  mlir::LogicalResult closeFunction(mlir::LLVM::LLVMFuncOp function);
  Value addressOfShared();
  void lowerBlock(mlir::Block &block);
  virtual void lowerOperation(mlir::Operation *op);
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
  int64_t computingThreads() const { return roles.getWarps() * gpu.warpLanes; }
  Value sharedAt(int64_t offset) { return b.add(sharedBase, offset); }

  // LowerArithmetic.cpp
  void lower(mlir::arith::ConstantOp constant);
  void lower(tile::SizeOp size);
  void lower(tile::IotaOp iota);
  void lower(tile::BroadcastOp broadcast);
  virtual void lower(tile::MapOp map);
  void lower(tile::CastOp cast);
  Value function(Kind kind, mlir::ValueRange inputs);
  virtual Value convert(Value input, Element from, Element to);
  /// The part of a position along the axis that this thread's number contributes; i32.
  Value positionOfThread(tile::Axis axis);

  // LowerReductions.cpp
  void lower(tile::ReduceOp reduce);
  void lower(tile::DotOp dot);
  void lower(simt::PartialOp partial);
  void lower(simt::FinishOp finish);
  virtual Value combineAll(Kind combiner, llvm::ArrayRef<Value> terms);
  Registers reduceInThread(Kind combiner, Value input, llvm::ArrayRef<tile::Axis> kept);
  Registers reduceAcrossThreads(Kind combiner, Registers partial, llvm::ArrayRef<tile::Axis> reduced);
  void reduceAcrossWarps(Kind combiner, llvm::MutableArrayRef<Value> partial, simt::Digit digit);

  // LowerAccesses.cpp
  virtual void lower(tile::LoadOp load);
  virtual void lower(tile::StoreOp store);
  /// False unless neighbours along an axis read one element, which is then loaded once.
  bool loadRepeated(tile::LoadOp load);
  Registers loadElements(const Access &access);
  void storeElements(const Access &access, llvm::ArrayRef<Value> elements);
  /// How many neighbours one instruction may take, unless they straddle the end of a row.
  int64_t widthOf(const Access &access);
  /// Calls `move` with how many neighbours one instruction may take, in two branches if that varies.
  Registers withWidth(const Access &access, llvm::function_ref<Registers(int64_t)> move);
  void
  forEachRun(const Access &access, int64_t width,
             llvm::function_ref<void(llvm::ArrayRef<int64_t> registers, Value address, Value inside)> visit);
  std::optional<Box> boxOf(const Access &access);
  Value strideOf(Expr tensor, size_t dimension);
  /// Whether this thread is the first of those that hold the same elements; null if each is alone.
  Value ownsTile(llvm::ArrayRef<tile::Axis> axes);

  // LowerStages.cpp
  void lower(simt::StageOp stage);
  void lower(simt::CollectOp collect);
  void lower(simt::SlotOfOp slot);
  Value slotOf(Value trip, simt::SlotType channel);
  Value addressOfBuffer(Value slot, size_t buffer);
  void finishStages();
  void writeStaged(simt::StageOp stage, llvm::ArrayRef<Value> elements);
  /// Permutes the pieces of a buffer's rows, in a way that repeats after so many rows.
  virtual Value swizzle(simt::BufferAttr buffer, Value row, Value offset);
  virtual int64_t swizzlePeriod(simt::BufferAttr buffer) { return 8; }
  /// The most neighbours that one access to the buffer takes.
  virtual int64_t longestRunIn(simt::BufferAttr buffer) const { return 16 / buffer.elementBytes(); }
  Value swizzledOffset(simt::BufferAttr buffer, Value row, Value column);
  /// Keeps what it can of the fixed parts out of the swizzle, so that many accesses share one register.
  Value addressIn(simt::BufferAttr buffer, Value start, Position row, Position column);
  /// Where a register of a stage's tile goes.
  Value addressOfRegister(simt::BufferAttr buffer, Value start, int64_t index);

  tile::KernelOp kernel;
  ProgramOp program;
  const GpuFacts &gpu;
  RolesAttr roles;
  GpuInstructions &b;
  IntegerFacts facts;
  SharedMemory shared;
  Layouts layouts;

  mlir::Block *entry = nullptr;
  KernelInterface interface;
  Value thread, sharedBase;
  /// Where these are false, stores and loads are left out.
  Value hasOwnTask, isWanted;
  llvm::DenseMap<Value, Registers> values;
  /// Stages of this block whose loads are on their way into registers.
  llvm::SmallVector<simt::StageOp> unfinished;
  mlir::Operation *unknown = nullptr;
};

} // namespace nautilus

// Carries out a Plan: one `tile.kernel` becomes one function.
#pragma once

#include "Code.h"
#include "Plan.h"

#include "nautilus/Target/Target.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace nautilus::cpu {

/// A place along an axis: `base`, a multiple of `step`, plus a constant below `step`.
struct Position {
  mlir::Value base;
  int64_t step = 1, offset = 0;
};
using Point = llvm::SmallMapVector<AxisName, Position, 8>;

/// A tile that can be addressed.
struct Memory {
  mlir::Value pointer;
  Element element = Element::F32;
  Axes axes;
  Values strides;
  AxisName unit;
  int64_t panel = 0, panelStride = 0;
};

/// One of the kernel's tensors.
struct Tensor {
  mlir::Value pointer;
  Element element = Element::F32;
  Values shape, strides;
};

/// A straight run of a nest's code, in which nothing is computed twice.
struct Scope {
  AxisName vectorAxis;
  std::map<std::pair<void *, llvm::SmallVector<int64_t, 4>>, mlir::Value> known;
};

/// The boxes that a block's next run will read. Counters are pointers to words on the stack.
struct Prefetcher {
  struct Stream {
    Memory box;
    mlir::Value counter;
  };
  llvm::SmallVector<Stream, 0> streams;
  mlir::Value progress;
  double cycles = 1, share = 0; // the block's estimated time, and the current nest's part of it
};

class Emitter {
public:
  Emitter(tile::KernelOp kernel, const Plan &plan);
  /// Puts the function before the kernel.
  void emit();

private:
  // Kernel.cpp
  Values emitBlock(mlir::Block &block);
  void emitOperation(mlir::Operation *op);
  void emitLoop(mlir::scf::ForOp loop);
  void emitBranch(mlir::scf::IfOp branch);
  Values emitYield(mlir::scf::YieldOp yield);
  void define(mlir::ValueRange values, mlir::ValueRange scalarValues);

  // Elements.cpp: a vector where the tile has the scope's vector axis, else a scalar.
  mlir::Value elementAt(mlir::Value tile, const Point &point, Scope &scope);
  mlir::Value compute(mlir::Operation *op, const Point &point, Scope &scope);
  mlir::Value apply(Kind function, Values inputs, bool mayFlush = false);
  mlir::Value convert(mlir::Value input, Element from, Element to);
  Number coordinate(AxisName axis, const Point &point, const Scope &scope);
  Memory memoryAt(const Placement &place, mlir::Type type);
  mlir::Value addressOf(const Memory &memory, const Point &point);

  // Nests.cpp
  Values forEachPoint(llvm::ArrayRef<Axis> axes, Point point, Values carried,
                      llvm::function_ref<Values(const Point &, Values)> body);
  void forEachPoint(llvm::ArrayRef<Axis> axes, const Point &point,
                    llvm::function_ref<void(const Point &)> body);
  /// Whole blocks in a loop, then what is left; `body` is told the length.
  void forEachBlock(Axis axis, int64_t step, Point point,
                    llvm::function_ref<void(const Point &, int64_t)> body);
  void fill(const Memory &to, int64_t interleaving,
            llvm::function_ref<mlir::Value(const Point &, Scope &)> value);
  void assign(const Placement &to, mlir::Value tile);
  void copy(const Memory &to, const Memory &from);
  void transpose(const Memory &to, const Memory &from);

  // Reductions.cpp
  class Reduction;
  void emitReduction(mlir::Operation *op);

  // Tensors.cpp
  mlir::Value argument(KernelArgument wanted);
  mlir::Value sizeOf(Expr size);
  const Tensor &tensorOf(Expr tensor);
  struct Access;
  Access locate(const Tensor &tensor, mlir::ValueRange offsets, mlir::ArrayAttr along, const Point &point,
                Scope &scope);
  mlir::Value gather(tile::LoadOp load, const Point &point, Scope &scope);
  /// Finds how much of each axis can reach a tensor, so that a task at an edge computes no more.
  void findLimits();
  Number limitOf(Axis axis);
  Memory view(tile::LoadOp load);
  void copyClipped(tile::LoadOp load, const Memory &to, const Memory &from);
  void emitStore(tile::StoreOp store);
  void storeRow(tile::StoreOp store, Axis axis, Point point);

  // Prefetch.cpp
  double typicalBytesOf(Expr tensor) const;
  mlir::Value recompute(mlir::Value scalar, llvm::DenseMap<mlir::Value, mlir::Value> &known);
  llvm::DenseMap<mlir::Value, mlir::Value> nextCounters(tile::LoadOp load);
  std::optional<Memory> nextBox(tile::LoadOp load);
  Prefetcher startPrefetcher(mlir::Block &block);
  /// Each says which nest comes next.
  void paceBy(mlir::Operation *op);
  void paceByCopyOf(mlir::Value tile);
  bool isPrefetching() const;
  /// Called by a nest, at a place that stands for this share of its work.
  void prefetch(double share);

  tile::KernelOp kernel;
  ProgramOp program;
  const Plan &plan;
  Code code;
  /// Adds to the function's first block, where arguments are read.
  Code entry;
  KernelInterface interface;
  mlir::Value arguments, scratch, zeros;
  Values argumentValues;
  std::map<const void *, Tensor> tensors;
  llvm::DenseMap<mlir::Value, mlir::Value> scalars;
  llvm::DenseMap<mlir::Value, Memory> memories;
  llvm::DenseMap<AxisName, mlir::Value> limits;
  Prefetcher prefetcher;
  llvm::DenseMap<Expr, mlir::Block *> firstReads;
  bool bypassesCache = false;
};

/// The axes but one.
inline Axes without(llvm::ArrayRef<Axis> axes, AxisName name) {
  return llvm::filter_to_vector<4>(axes, [&](Axis axis) { return axis.name != name; });
}

inline Point shifted(Point point, AxisName axis, int64_t by) {
  if (by)
    point[axis].offset += by;
  return point;
}

} // namespace nautilus::cpu

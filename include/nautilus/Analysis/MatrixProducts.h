// Which of a kernel's dots can run on the matrix units, and where their factors must be.
#pragma once

#include "nautilus/Analysis/IntegerFacts.h"
#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Simt/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace nautilus {

struct MatrixProduct {
  tile::DotOp dot;
  /// The left factor has the rows. The right one is always in shared memory.
  mlir::Value left, right;
  bool leftIsShared = false;
  /// The neighbours along the sum that a thread holds of the left factor; 0 for as many as the instruction
  /// takes.
  int64_t run = 0;
};

struct MatrixPlan {
  /// The axis that all products spread over warps.
  tile::Axis rows;
  llvm::SmallVector<MatrixProduct> products;
  /// The axes whose layouts the products fix: their rows, then all that are held as columns.
  tile::Axes fixedAxes;
  /// Why some dot was left out, if one was.
  std::string obstacle;

  llvm::SetVector<mlir::Value> sharedFactors() const;
  /// The factor whose first columns are this one, so that one bulk copy serves both; or null.
  mlir::Value wholeOf(mlir::Value factor) const;
  /// The widest axis that is only ever a result's columns, if two groups of warps can each take half of it.
  std::optional<tile::Axis> halvedColumns() const;
};

/// With 64 rows for two groups, both hold every row, and they share out the columns of the widest result.
constexpr bool groupsShareRows(int64_t rows, int64_t warps) {
  return rows == simt::kGroupRows && warps == 2 * simt::kGroupWarps;
}

/// A thread holds `run` neighbours of a left factor's sum, and the instruction gives it `unit` of them. Any
/// order of a sum will do, so the right factor is written in the order that the left one is in. This gives
/// the place of a position there. It only moves bits, so the parts of a position may go through it
/// separately.
template <typename T>
T placeInSum(T position, int64_t run, int64_t unit) {
  T lane = position / run % 4, own = position % run + position / (4 * run) * run;
  return own % unit + lane * unit + own / unit * (4 * unit);
}

/// On a `simt.stage` and its `simt.product`, that `run`, where it is not the instruction's own.
inline constexpr llvm::StringLiteral kSumRunName = "simt.run";

/// The rules, which the obstacles cite:
///   1. Factors are f16 or bf16, of two axes each, and the accumulator f32.
///   2. The rows are a multiple of 64, and the other extents of 16.
///   3. A factor in shared memory is element-wise work on loads, so that it can be redone in any layout.
///   4. No tile in registers has two axes that are held as columns, since both would need the same lanes.
MatrixPlan planMatrixProducts(tile::KernelOp kernel, const Device &device);

/// The widest product that a block of so many computing groups and a producer can issue. One instruction's
/// registers must fit the share that each thread starts with, whatever it is granted later.
int64_t mostColumnsFor(int64_t groups, const GpuFacts &gpu);

/// Operands, and what the regions take from outside.
llvm::SetVector<mlir::Value> inputsOf(mlir::Operation *op);

/// The operations that make a tile from scalars and loads, operands first; nothing if rule 3 fails.
std::optional<llvm::SetVector<mlir::Operation *>> elementwiseSlice(mlir::Value value);

/// The axes that meet in each operation's registers, a dot's three among them. Dead operations count.
llvm::SmallVector<tile::Axes> meetingAxes(mlir::Operation *op);

/// A load whose last subscript is `first + position floordiv count`, along an axis that no other has.
struct Repeats {
  mlir::Value first;
  tile::Axis axis;
  int64_t count;
};
std::optional<Repeats> repeatsOf(tile::LoadOp load);

/// The axis that runs along the last dimension of an access, if any.
mlir::StringAttr contiguousAxis(mlir::ArrayAttr along);

/// Why a copy engine cannot move this box; empty if it can.
llvm::StringRef bulkCopyObstacle(Expr tensor, mlir::ValueRange offsets, mlir::ArrayAttr along,
                                 mlir::Type type, ProgramOp program, IntegerFacts &facts);

/// Adds to `slice` what a warp of its own must run to reach `access` and know its offsets: the loops around
/// it, and whole operations. Fails if that needs a loop's carried values, a dot, or one of `foreignAxes`.
mlir::LogicalResult addControlSlice(mlir::Operation *access, mlir::ValueRange offsets,
                                    llvm::ArrayRef<tile::Axis> foreignAxes,
                                    llvm::DenseSet<mlir::Operation *> &slice);

/// Every value that some loop's bounds are computed from.
llvm::SetVector<mlir::Value> sourcesOfLoopBounds(tile::KernelOp kernel);
/// Whether some loop's length differs from task to task.
bool hasUnevenTasks(tile::KernelOp kernel);

/// Why a producer warp cannot fetch this factor; empty if it can.
llvm::StringRef producerObstacle(mlir::Value factor, const MatrixPlan &plan, ProgramOp program);

} // namespace nautilus

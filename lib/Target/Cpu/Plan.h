// What is decided about a kernel before any code is made. In attention's loop, for example:
//
//     k = load [j, d]               a view: read where it lies
//     s = dot q, k -> [i, j]        a nest, into a buffer; vectors run along i, so q has a transposed copy
//     p = exp2(s * c - m)           has two readers, so it is kept, over s; `s * c` is computed in p's nest
//     o' = dot p, v, o * alpha      over o; `o * alpha` is computed as the sums are loaded
#pragma once

#include "nautilus/Device/Device.h"
#include "nautilus/Dialect/Tile/Ops.h"

#include "llvm/ADT/SetVector.h"

namespace nautilus::cpu {

using tile::Axes;
using tile::Axis;
using AxisName = mlir::StringAttr;

inline constexpr int64_t kLineBytes = 64;

/// An expression of element-wise operations, down to what it reads from memory.
struct Cone {
  /// Kept tiles and views.
  llvm::SmallSetVector<mlir::Value, 4> sources;
  llvm::SmallVector<tile::LoadOp, 1> gathers;
  /// In instructions for each vector, roughly.
  int64_t cost = 0;
};

/// One loop nest: a kept element-wise result, a reduction, a product, a store, or a copy into what a loop
/// carries or a branch gives.
struct Nest {
  mlir::Operation *op;
  Axes axes;
  Cone cone;
};

/// A tile in the thread's scratch. The `unit` axis is fastest and padded to whole vectors; the others keep
/// their order. With a `panel`, the unit axis is cut into pieces of that length, and they are slowest.
struct Placement {
  int64_t offset = 0, bytes = 0;
  AxisName unit;
  int64_t panel = 0, panelStride = 0;
  llvm::SmallVector<int64_t, 4> strides; // for each of the tile's axes, in elements
};

/// How many running results a reduction or product keeps in registers.
struct RegisterBlock {
  int64_t vectors = 1, rows = 1;
  AxisName rowAxis;
};

class Plan {
public:
  Plan(tile::KernelOp kernel, const CpuFacts &cpu, int64_t lanes);

  /// Whether a tile is computed anew by each nest that reads it.
  bool isFused(mlir::Value tile) const { return fused.contains(tile); }
  /// The reduction whose nest also computes and keeps this tile, if any.
  tile::ReduceOp keptBy(mlir::Value tile) const;
  llvm::ArrayRef<Nest> getNests() const { return nests; }
  Cone coneOf(mlir::ValueRange roots) const;
  /// Of an operation's own nest.
  Cone coneOf(mlir::Operation *op) const;

  AxisName vectorAxisOf(llvm::ArrayRef<Axis> axes) const;
  AxisName vectorAxisOf(tile::StoreOp store) const;
  RegisterBlock registerBlockOf(mlir::Operation *reduction) const;
  /// How many vectors of an expression to compute side by side.
  int64_t interleavingOf(const Cone &cone) const { return cone.cost <= 48 ? panelVectors : 1; }

  /// Of a kept tile; for a view, of the copy that stands in for a box that is not wholly inside its tensor.
  const Placement &placementOf(mlir::Value tile) const { return placements.find(tile)->second; }
  /// Further copies, made as soon as the tile is, for the nests whose vectors run along their unit axes.
  llvm::ArrayRef<Placement> copiesOf(mlir::Value tile) const;
  /// Whether a view is read in vectors.
  bool isReadInVectors(mlir::Value view) const { return readInVectors.contains(view); }
  /// Where a yielded tile waits, if it reads what an earlier operand of the yield overwrites.
  const Placement *stagingOf(mlir::OpOperand &yielded) const;
  bool isAlreadyAt(mlir::Value tile, const Placement &place) const;

  const CpuFacts &cpu;
  const int64_t lanes, panelVectors;
  int64_t scratchBytes = 0;

private:
  // Fusion.cpp
  void chooseFused(tile::KernelOp kernel);
  void listNests(tile::KernelOp kernel);

  // VectorAxes.cpp
  AxisName vectorAxisOf(const Nest &nest) const;
  AxisName unitAxisOf(mlir::Value source) const;
  double estimateCost() const;
  void rankAxes();
  void chooseCopies();

  // Placement.cpp
  Placement allocate(mlir::Type type, AxisName unit, bool mayHavePanels = true);
  bool isLastRead(mlir::Value tile, mlir::Operation *op, mlir::Operation *until) const;
  void place(mlir::Value tile, mlir::Operation *writer, llvm::ArrayRef<mlir::Value> donors,
             mlir::Operation *until);
  void placeResults(mlir::Operation *op);
  void placeCopies(mlir::Value tile);
  void placeStaging(mlir::scf::YieldOp yield);
  void placeBlock(mlir::Block &block);

  llvm::DenseSet<mlir::Value> fused, readInVectors;
  std::vector<Nest> nests;
  llvm::DenseMap<mlir::Operation *, size_t> positions; // in the text
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Operation *, 2>> readers;
  llvm::SmallVector<AxisName> ranking; // a nest's vectors run along the first of these that it has
  llvm::DenseMap<mlir::Value, llvm::SmallSetVector<AxisName, 2>> copyAxes;
  llvm::DenseSet<std::pair<mlir::Type, AxisName>> panelled;
  llvm::DenseMap<mlir::Value, Placement> placements;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Placement, 1>> copies;
  llvm::DenseMap<mlir::OpOperand *, Placement> staging;
  int64_t top = 0;
};

inline bool isTile(mlir::Value value) { return mlir::isa<tile::TileType>(value.getType()); }
inline bool hasAxis(mlir::Value value, AxisName name) {
  return tile::findAxis(tile::axesOf(value), name).has_value();
}
inline Element elementOfValue(mlir::Value value) { return *elementOf(tile::elementTypeOf(value)); }
inline int64_t roundUp(int64_t value, int64_t step) { return (value + step - 1) / step * step; }
double pointsOf(llvm::ArrayRef<Axis> axes);

/// Whether a tile is a load of a box, which is read where it lies.
bool isView(mlir::Value tile);
/// Whether this axis alone moves the last subscript, by one, and moves no other.
bool runsAlongRows(mlir::ValueRange offsets, mlir::ArrayAttr along, AxisName axis);

} // namespace nautilus::cpu

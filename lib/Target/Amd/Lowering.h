// What AMD's GPUs add to the lowering. A warp is a wave here, and shared memory the LDS.
#pragma once

#include "../Gpu/Lowering.h"
#include "Instructions.h"

namespace nautilus::amd {

class Lowering : public GpuLowering {
public:
  Lowering(tile::KernelOp kernel, RolesAttr roles, Instructions &instructions)
      : GpuLowering(kernel, roles, instructions), b(instructions) {}
  /// Puts a function before the kernel.
  mlir::LogicalResult run();

private:
  using GpuLowering::lower;

  // LowerKernel.cpp
  Value taskOfBlock();
  void synchronise() override { b.barrier(); }
  Value usually(Value condition) override;

  // LowerArithmetic.cpp
  void lower(tile::MapOp map) override;
  Value combineAll(Kind combiner, llvm::ArrayRef<Value> terms) override;

  // LowerBoxes.cpp
  void lower(tile::LoadOp load) override;

  // Swizzles.cpp
  Value swizzle(simt::BufferAttr buffer, Value row, Value offset) override;
  int64_t swizzlePeriod(simt::BufferAttr buffer) override;
  llvm::ArrayRef<int64_t> masksOf(simt::BufferAttr buffer);

  // LowerProducts.cpp
  void lower(simt::PackOp pack) override;
  void lower(simt::ProductOp product) override;
  /// The tile's registers in the order of the matrix instructions, if some product's result has its type.
  llvm::SmallVector<int64_t> accumulatorOrder(mlir::Type type);
  Registers toCarried(Registers registers, mlir::Type type) override;
  Registers takeCarried(mlir::ValueRange &carried, mlir::Type type) override;
  /// How many neighbours along a contraction a lane takes at once.
  int64_t runAlong(tile::Axis axis) const { return std::gcd(gpu.fragments.columnRun, axis.extent / 4); }
  int64_t longestRunIn(simt::BufferAttr buffer) const override { return runAlong(buffer.innerAxis()); }
  /// The words of `run` neighbours along the contracted axis.
  Registers readFactor(Value slot, size_t index, tile::Axis contracted, Position kept, Position k,
                       int64_t run);

  Instructions &b;
  llvm::DenseMap<simt::BufferAttr, llvm::SmallVector<int64_t>> swizzles;
};

} // namespace nautilus::amd

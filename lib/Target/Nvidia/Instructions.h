// Single PTX instructions. Inline assembly serves where NVVM has no operation, or none with a predicate.
#pragma once

#include "../Gpu/Instructions.h"

namespace nautilus::nvidia {

using mlir::Value;

/// A factor of a matrix instruction: four registers, or a descriptor of shared memory.
struct MatrixOperand {
  Registers fragments;
  Value descriptorLow;
  uint32_t descriptorHigh = 0;
  bool transposed = false;
};

class Instructions : public GpuInstructions {
public:
  using GpuInstructions::GpuInstructions;

  Registers loadGlobal(Value address, mlir::Type element, int64_t count, Value predicate) override;
  void storeGlobal(Value address, mlir::ValueRange elements, Value predicate) override;
  Value loadShared(Value address, mlir::Type element) override;
  void storeShared(Value address, mlir::ValueRange elements, Value predicate) override;
  void storeMatrices(Value address, mlir::ValueRange words);
  /// Four 8 by 8 matrices. Lane l gives the address of row l mod 8 of matrix l / 8.
  Registers loadMatrices(Value address, bool transposed);
  /// From global to shared memory. `taken` counts bytes, or is a predicate that says to take none. The rest
  /// become 0.
  void startCopy(Value to, Value from, int64_t bytes, Value taken, Value predicate);

  Value uniform(Value value) override;
  Value allInWarp(Value predicate) override;
  void syncWarp();
  void barrier(Value id, int64_t threads);
  void barrierArrive(Value id, int64_t threads);

  /// One lane of the warp does each of these.
  void initBarrier(Value address, int64_t arrivals);
  void arrive(Value address, Value predicate);
  void expectBytes(Value address, int64_t bytes);
  void prefetchTensorMap(Value map);
  /// Coordinates are innermost first.
  void copyToShared(Value destination, Value map, mlir::ValueRange coordinates, Value barrier,
                    bool toBothBlocks, Value predicate);
  void copyToGlobal(Value source, Value map, mlir::ValueRange coordinates, Value predicate);

  /// The same place in another block's shared memory, and an arrival at such a place.
  Value inBlock(Value address, Value rank);
  void arriveInCluster(Value address, Value predicate);

  void waitForPhase(Value address, Value parity);
  void fenceAsyncProxy();

  /// These return the registers that they order, so that nothing that uses those can move across.
  Registers fenceProducts(mlir::ValueRange registers);
  Registers waitForProducts(int64_t pending, mlir::ValueRange registers);
  /// 64 rows by `columns`, over 16. With no accumulator the sum starts at 0.
  Registers matrixProduct(mlir::Type factors, int64_t columns, const MatrixOperand &left,
                          const MatrixOperand &right, mlir::ValueRange accumulator);

  /// 16 rows by 8 columns, over 16.
  Registers warpProduct(mlir::Type factors, mlir::ValueRange left, mlir::ValueRange right,
                        mlir::ValueRange accumulator);

  Value approximate(Kind function, mlir::ValueRange inputs) override;
  /// An f32 to an 8-bit real, and such a real to f16.
  Value narrowToByte(Value input, Element to);
  Value widenByte(Value input, Element from);

  /// A pure instruction, such as "ex2.approx.ftz.f32".
  Value compute(llvm::StringRef opcode, mlir::Type result, mlir::ValueRange operands);

private:
  Value shuffleWordXor(Value word, int64_t laneMask) override;
  Value packPair(Value low, Value high) override;
  /// In `text`, results come first. The first `tied` operands share the results' registers.
  Registers assembly(const llvm::Twine &text, mlir::TypeRange results, mlir::ValueRange operands,
                     bool hasEffects = true, size_t tied = 0);
  void byOneLane(const llvm::Twine &instruction, mlir::ValueRange operands, Value predicate = {});
  void store(llvm::StringRef space, Value address, mlir::ValueRange elements, Value predicate);
};

} // namespace nautilus::nvidia

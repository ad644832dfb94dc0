// Single PTX instructions. Inline assembly serves where NVVM has no operation, or none with a predicate.
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nautilus::nvidia {

using mlir::Value;
using Registers = llvm::SmallVector<Value>;

/// A factor of a matrix instruction: four registers, or a descriptor of shared memory.
struct MatrixOperand {
  Registers fragments;
  Value descriptorLow;
  uint32_t descriptorHigh = 0;
  bool transposed = false;
};

/// Addresses in shared memory are i32, and in global memory i64. A null predicate is true.
class Instructions : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Value constant(int64_t value, mlir::Type type);
  Value int32(int64_t value) { return constant(value, getI32Type()); }
  Value int64(int64_t value) { return constant(value, getI64Type()); }
  Value add(Value a, Value b) { return mlir::arith::AddIOp::create(*this, a, b); }
  Value add(Value a, int64_t b) { return b ? add(a, constant(b, a.getType())) : a; }
  Value multiply(Value a, Value b) { return mlir::arith::MulIOp::create(*this, a, b); }
  Value multiply(Value a, int64_t b) { return b == 1 ? a : multiply(a, constant(b, a.getType())); }
  /// `value / stride % extent`, unsigned.
  Value digit(Value value, int64_t stride, int64_t extent);
  Value compare(mlir::arith::CmpIPredicate how, Value a, Value b) {
    return mlir::arith::CmpIOp::create(*this, how, a, b);
  }
  Value both(Value a, Value b) { return a && b ? mlir::arith::AndIOp::create(*this, a, b) : a ? a : b; }
  /// Sign-extends or truncates.
  Value resize(Value value, mlir::Type type);

  /// Elements as the 32-bit words that hold them, or as one narrower word; and back.
  Registers toWords(mlir::ValueRange elements);
  Registers fromWords(mlir::ValueRange words, mlir::Type element, int64_t count);

  /// Gives 0 where the predicate is false.
  Registers loadGlobal(Value address, mlir::Type element, int64_t count, Value predicate);
  void storeGlobal(Value address, mlir::ValueRange elements, Value predicate);
  Value loadShared(Value address, mlir::Type element);
  void storeShared(Value address, mlir::ValueRange elements, Value predicate = {});
  void storeMatrices(Value address, mlir::ValueRange words);

  Value shuffleXor(Value value, int64_t laneMask);
  /// Lane 0's value, which also tells the assembler that the warp agrees on it.
  Value uniform(Value value);
  Value allInWarp(Value predicate);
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

  /// A pure instruction, such as "ex2.approx.ftz.f32".
  Value compute(llvm::StringRef opcode, mlir::Type result, mlir::ValueRange operands);

private:
  /// In `text`, results come first. The first `tied` operands share the results' registers.
  Registers assembly(const llvm::Twine &text, mlir::TypeRange results, mlir::ValueRange operands,
                     bool hasEffects = true, size_t tied = 0);
  void byOneLane(const llvm::Twine &instruction, mlir::ValueRange operands, Value predicate = {});
  void store(llvm::StringRef space, Value address, mlir::ValueRange elements, Value predicate);
};

} // namespace nautilus::nvidia

// Integer arithmetic, and the instructions that every GPU has in some form.
#pragma once

#include "nautilus/Dialect/Spec/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nautilus {

using Registers = llvm::SmallVector<mlir::Value>;

inline constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

inline int64_t bytesInMemory(mlir::Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

/// Addresses in shared memory are i32, and in global memory i64. A null predicate is true.
class GpuInstructions : public mlir::ImplicitLocOpBuilder {
public:
  using Value = mlir::Value;
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  virtual ~GpuInstructions() = default;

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
  virtual Registers loadGlobal(Value address, mlir::Type element, int64_t count, Value predicate) = 0;
  virtual void storeGlobal(Value address, mlir::ValueRange elements, Value predicate) = 0;
  virtual Value loadShared(Value address, mlir::Type element) = 0;
  virtual void storeShared(Value address, mlir::ValueRange elements, Value predicate) = 0;

  Value shuffleXor(Value value, int64_t laneMask);
  /// Lane 0's value, which also tells the assembler that the warp agrees on it.
  virtual Value uniform(Value value) = 0;
  virtual Value allInWarp(Value predicate) = 0;

  /// A function of f32 by the special-function unit; null if that lacks it.
  virtual Value approximate(Kind function, mlir::ValueRange inputs) = 0;

private:
  virtual Value shuffleWordXor(Value word, int64_t laneMask) = 0;
  /// Two 16-bit elements as a word; null if the device has nothing better than shifts.
  virtual Value packPair(Value low, Value high) { return {}; }
};

} // namespace nautilus

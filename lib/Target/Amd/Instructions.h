// CDNA 3's instructions, as LLVM's operations and amdgcn intrinsics.
#pragma once

#include "../Gpu/Instructions.h"

namespace nautilus::amd {

inline constexpr int64_t kWaveLanes = 64;
/// Sixteen bytes that a load takes in the place of what lies outside its tensor.
inline constexpr llvm::StringLiteral kZerosSymbol = "nautilus_zeros";

class Instructions : public GpuInstructions {
public:
  using GpuInstructions::GpuInstructions;

  /// A null type is for none.
  Value intrinsic(const llvm::Twine &name, mlir::Type result, mlir::ValueRange operands = {});
  Value threadId() { return intrinsic("amdgcn.workitem.id.x", getI32Type()); }

  Registers loadGlobal(Value address, mlir::Type element, int64_t count, Value predicate) override;
  void storeGlobal(Value address, mlir::ValueRange elements, Value predicate) override;
  Value loadShared(Value address, mlir::Type element) override;
  Registers loadSharedWords(Value address, int64_t bytes) { return load(kSharedSpace, address, bytes); }
  void storeShared(Value address, mlir::ValueRange elements, Value predicate) override;
  /// A window of global memory; a load from beyond its end gives 0. The wave must agree on both numbers.
  Value window(Value address, Value bytes);
  Registers loadFromWindow(Value window, Value offset, int64_t bytes);

  Value uniform(Value value) override { return intrinsic("amdgcn.readfirstlane", value.getType(), value); }
  Value allInWarp(Value predicate) override;
  void barrier();
  /// Keeps accesses and matrix instructions on their own side; other work may be scheduled across.
  void endGroup();
  /// Until all but so many of the latest accesses to shared memory are done.
  void waitForShared(int64_t pending);
  /// Of the waves on a unit, one that is urgent issues first.
  void setUrgent(bool isUrgent);
  Value approximate(Kind function, mlir::ValueRange inputs) override;

  Value toVector(mlir::ValueRange elements);
  Registers fromVector(Value vector);
  /// 16 by 16, over 16. Each factor is two words, and the accumulator a vector of four.
  Value matrixProduct(mlir::Type factors, mlir::ValueRange left, mlir::ValueRange right, Value accumulator);

private:
  Value shuffleWordXor(Value word, int64_t laneMask) override;
  Value packPair(Value low, Value high) override;
  mlir::Type typeOfAccess(int64_t bytes);
  Registers load(unsigned space, Value address, int64_t bytes);
  void store(unsigned space, Value address, mlir::ValueRange elements, Value predicate);
};

} // namespace nautilus::amd

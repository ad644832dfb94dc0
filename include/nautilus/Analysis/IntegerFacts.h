// What is known of the integers of a `tile.kernel` on a GPU, whose arithmetic is fast in 32 bits alone.
#pragma once

#include "nautilus/Dialect/Tile/Ops.h"

namespace nautilus {

/// Holds for every element of a value.
struct IntegerFact {
  int64_t least = INT64_MIN, most = INT64_MAX;
  /// The value is a multiple of 2 to this power.
  int trailingZeros = 0;

  bool fits32Bits() const { return least >= INT32_MIN && most <= INT32_MAX; }
  bool isMultipleOf(int64_t powerOfTwo) const { return trailingZeros >= int(llvm::Log2_64(powerOfTwo)); }
};

class IntegerFacts {
public:
  explicit IntegerFacts(ProgramOp program) : aligned(program.getAligned()) {}
  IntegerFact of(mlir::Value value);

private:
  IntegerFact derive(mlir::Value value);
  IntegerFact deriveMap(tile::MapOp map);

  bool aligned;
  llvm::DenseMap<mlir::Value, IntegerFact> known;
};

} // namespace nautilus

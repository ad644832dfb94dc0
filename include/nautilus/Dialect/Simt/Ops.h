#pragma once

#include "nautilus/Dialect/Tile/Ops.h"

#include <numeric>

namespace nautilus::simt {

/// Of the devices with group products. Code for any device asks `GpuFacts::warpLanes`.
inline constexpr int64_t kWarpLanes = 32;
/// A product is issued by a group of four warps, each of which holds 16 of its rows.
inline constexpr int64_t kGroupWarps = 4, kWarpRows = 16, kGroupRows = kGroupWarps * kWarpRows;
/// The contraction of one matrix instruction, and the most columns that it has.
inline constexpr int64_t kProductStep = 16, kMostColumns = 256;
/// That is for 16-bit factors. An instruction always takes 32 bytes of a row.
constexpr int64_t productStepOf(int64_t elementBytes) { return 2 * kProductStep / elementBytes; }
/// No side of a bulk copy's box is longer.
inline constexpr int64_t kLongestBoxSide = 256;

/// One digit of a position along an axis. A thread digit is `thread / threadStride % extent`.
struct Digit {
  int64_t extent = 1;
  int64_t threadStride = 0; // 0 for a digit that counts registers
  bool inRegisters() const { return threadStride == 0; }
  bool operator==(const Digit &) const = default;
};
inline llvm::hash_code hash_value(Digit digit) {
  return llvm::hash_combine(digit.extent, digit.threadStride);
}

} // namespace nautilus::simt

#include "nautilus/Dialect/Simt/Dialect.dialect-decls.inc"
#define GET_ATTRDEF_CLASSES
#include "nautilus/Dialect/Simt/Dialect.attrdef-decls.inc"
#define GET_TYPEDEF_CLASSES
#include "nautilus/Dialect/Simt/Dialect.typedef-decls.inc"
#define GET_OP_CLASSES
#include "nautilus/Dialect/Simt/Ops.op-decls.inc"

// The 64 bits by which a wgmma finds an operand in shared memory.
//
// An operand is built of atoms: 8 rows, each as wide as the swizzle (16 bytes without one). A row runs along
// K in a K-major operand, and along M or N otherwise. The two offsets lead from one atom to the next:
//
//                        along a row        across rows
//   swizzled             leading offset     stride offset
//   plain, K-major       leading offset     stride offset
//   plain, MN-major      stride offset      leading offset
#pragma once

#include "Machine/TensorMap.h"

#include <set>

namespace nautilus::emulator {

class MatrixDescriptor {
public:
  MatrixDescriptor(uint64_t bits, bool transposed);

  /// The shared address of the 16 bytes that start `byte` into `row`.
  uint32_t address(unsigned row, unsigned byte) const {
    return swizzled(start + row / 8 * acrossRows + row % 8 * span + (byte >> spanShift) * alongRow +
                        (byte & (span - 1)),
                    span);
  }

  /// Adds a line for the operand's layout, and one for each offset that `rows` rows of `rowBytes` make use
  /// of.
  void describe(const std::string &operand, unsigned rows, unsigned rowBytes,
                std::set<std::string> &forms) const;
  /// Differs between two descriptors whenever their descriptions might.
  uint64_t formKey() const {
    return uint64_t(start % 1024) | uint64_t(span) << 10 | uint64_t(alongRow) << 20 |
           uint64_t(acrossRows) << 40;
  }

  const bool transposed;

private:
  uint32_t start, span, spanShift, alongRow, acrossRows;
};

} // namespace nautilus::emulator

// The ways in which callers lay out inputs, so that each variant of a Module can be reached.
#pragma once

#include "nautilus/Runtime/Machine.h"
#include "nautilus/Tensors/HostTensor.h"

namespace nautilus::run {

enum class Layout : uint8_t {
  Dense,
  Padded,     // rows are aligned, with a gap after each
  Misaligned, // starts one element into its buffer
  Transposed, // column-major
  Strided,    // every second element
  Reversed,   // every stride is negative
  Broadcast,  // stride 0 along each dimension whose slices are all the same
  Far,        // the outermost stride puts the last slice 2^31 elements or more past the first
};

inline constexpr llvm::StringRef kLayoutNames[] = {"dense",   "padded",   "misaligned", "transposed",
                                                   "strided", "reversed", "broadcast",  "far"};

/// A tensor in a machine's memory.
struct PlacedTensor {
  Machine::Memory memory;
  char *data = nullptr;
  Shape shape, strides;

  TensorView view() const { return {data, shape, strides}; }
};

/// Gaps hold bytes of 0xff, a NaN in every real type, so that reading one shows.
PlacedTensor place(const HostTensor &tensor, Layout layout, Machine &machine);

/// For an input that is written in place. They touch only its elements.
void refill(const PlacedTensor &placed, const HostTensor &tensor, Machine &machine);
void readBack(const PlacedTensor &placed, HostTensor &tensor, Machine &machine);

} // namespace nautilus::run

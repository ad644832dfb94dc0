#include "Machine/TensorMap.h"

namespace nautilus::emulator {

unsigned TensorMap::elementBytes() const {
  constexpr unsigned sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  return sizes[element];
}

void TensorMap::verify(Status status) const {
  if (rank < 1 || rank > mostAxes)
    fail(status, "tensor map: the rank is %u, and must be 1 to 5", rank);
  if (element > TF32Ftz)
    fail(status, "tensor map: this device has no data type %u", element);
  if (interleave)
    fail(status, "tensor map: the emulator does not know interleaved layouts");
  if (swizzle > 3)
    fail(status, "tensor map: this device has no swizzle mode %u", swizzle);
  if (fillsWithNaN > 1 || (fillsWithNaN && element < F16))
    fail(status, "tensor map: fill mode %u does not suit data type %u", fillsWithNaN, element);
  if (!address || address % 16)
    fail(status, "tensor map: the address 0x%lx must be a nonzero multiple of 16", address);
  for (unsigned axis = 0; axis < rank; ++axis) {
    if (extents[axis] < 1 || extents[axis] > 1ull << 32)
      fail(status, "tensor map: the extent of axis %u is %lu, and must be 1 to 2^32", axis, extents[axis]);
    if (axis && (strides[axis - 1] % 16 || strides[axis - 1] >> 40))
      fail(status, "tensor map: the stride of axis %u is %lu bytes, and must be a multiple of 16 below 2^40",
           axis, strides[axis - 1]);
    if (box[axis] < 1 || box[axis] > 256)
      fail(status, "tensor map: the box is %u along axis %u, and must be 1 to 256", box[axis], axis);
    if (steps[axis] < 1 || steps[axis] > 8)
      fail(status, "tensor map: the element stride of axis %u is %u, and must be 1 to 8", axis, steps[axis]);
  }
  const unsigned rowBytes = box[0] * elementBytes();
  if (rowBytes % 16)
    fail(status, "tensor map: a row of the box has %u bytes, and must have a multiple of 16", rowBytes);
  if (swizzle && rowBytes > swizzleBytes())
    fail(status, "tensor map: a row of the box has %u bytes, more than the swizzle's %u", rowBytes,
         swizzleBytes());
}

} // namespace nautilus::emulator

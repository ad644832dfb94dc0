#include "Layouts.h"

#include "Files.h"

#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace nautilus::run {

static Shape rowMajorStrides(const Shape &shape, int64_t step, int64_t rowLength) {
  Shape strides(shape.size(), step);
  for (size_t d = shape.size(); d-- > 1;)
    strides[d - 1] = strides[d] * (d + 1 == shape.size() ? rowLength : shape[d]);
  return strides;
}

static bool repeatsAlong(const HostTensor &tensor, size_t dimension, int64_t denseStride) {
  size_t slice = denseStride * bytesOf(tensor.element), block = slice * tensor.shape[dimension];
  for (size_t start = 0; start < tensor.bytes.size(); start += block)
    if (std::memcmp(&tensor.bytes[start], tensor.bytes.data() + start + slice, block - slice) != 0)
      return false;
  return true;
}

static Shape stridesOf(const HostTensor &tensor, Layout layout) {
  const Shape &shape = tensor.shape;
  const int64_t row = shape.back(), perLine = 16 / bytesOf(tensor.element);
  Shape strides = rowMajorStrides(shape,
                                  layout == Layout::Strided    ? 2
                                  : layout == Layout::Reversed ? -1
                                                               : 1,
                                  layout == Layout::Padded ? llvm::alignTo(row + perLine, perLine) : row);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (layout == Layout::Transposed)
      strides[d] = d ? strides[d - 1] * shape[d - 1] : 1;
    if (layout == Layout::Broadcast && repeatsAlong(tensor, d, strides[d]))
      strides[d] = 0;
  }
  return strides;
}

/// Each slice of the outermost dimension is dense. What lies between them is never touched.
static void placeFar(const HostTensor &tensor, Machine &machine, PlacedTensor &placed) {
  const int64_t width = bytesOf(tensor.element), slices = tensor.shape[0],
                bytes = tensor.bytes.size() / slices;
  int64_t &stride = placed.strides[0];
  stride = llvm::alignTo(std::max(stride, llvm::divideCeilSigned(int64_t{1} << 31, slices - 1)), 16);
  placed.memory = machine.allocate((slices - 1) * stride * width + bytes);
  placed.data = placed.memory.get();
  for (int64_t slice = 0; slice < slices; ++slice)
    machine.upload(placed.data + slice * stride * width, &tensor.bytes[slice * bytes], bytes);
}

PlacedTensor place(const HostTensor &tensor, Layout layout, Machine &machine) {
  const Shape &shape = tensor.shape;
  PlacedTensor placed{.shape = shape};
  if (!shape.empty() && tensor.size())
    placed.strides = stridesOf(tensor, layout);
  if (layout == Layout::Far && !placed.strides.empty() && shape[0] > 1) {
    placeFar(tensor, machine, placed);
    return placed;
  }

  const int64_t width = bytesOf(tensor.element);
  int64_t first = layout == Layout::Misaligned, last = 0;
  std::string image;
  if (layout != Layout::Dense && tensor.size()) {
    for (auto [extent, stride] : llvm::zip(shape, placed.strides))
      (stride < 0 ? first : last) += (extent - 1) * std::abs(stride);
    requireMemory(2.0 * (first + last + 1) * width, "that --layout");
    image.assign((first + last + 1) * width, '\xff');
    Shape at(shape.size());
    for (int64_t position = 0, offset = first; position < static_cast<int64_t>(tensor.size()); ++position) {
      std::memcpy(&image[offset * width], &tensor.bytes[position * width], width);
      for (size_t d = shape.size(); d-- > 0; at[d] = 0) {
        offset += placed.strides[d];
        if (++at[d] < shape[d])
          break;
        offset -= placed.strides[d] * shape[d];
      }
    }
  }
  const std::string &bytes = image.empty() ? tensor.bytes : image;
  placed.memory = machine.allocate(bytes.size());
  machine.upload(placed.memory.get(), bytes.data(), bytes.size());
  placed.data = placed.memory.get() + (image.empty() ? 0 : first * width);
  return placed;
}

/// Calls `move` with the address of each contiguous run, its place in the dense tensor, and its bytes.
static void forEachRun(const PlacedTensor &placed, const HostTensor &tensor,
                       llvm::function_ref<void(char *, size_t, size_t)> move) {
  const int64_t width = bytesOf(tensor.element);
  size_t outer = placed.strides.size();
  int64_t run = 1;
  for (; outer > 0 && placed.strides[outer - 1] == run; --outer)
    run *= placed.shape[outer - 1];
  for (int64_t first = 0; first < static_cast<int64_t>(tensor.size()); first += run) {
    int64_t offset = 0, rest = first / run;
    for (size_t d = outer; d-- > 0; rest /= placed.shape[d])
      offset += rest % placed.shape[d] * placed.strides[d];
    move(placed.data + offset * width, first * width, run * width);
  }
}

void refill(const PlacedTensor &placed, const HostTensor &tensor, Machine &machine) {
  forEachRun(placed, tensor, [&](char *address, size_t first, size_t bytes) {
    machine.upload(address, &tensor.bytes[first], bytes);
  });
}

void readBack(const PlacedTensor &placed, HostTensor &tensor, Machine &machine) {
  forEachRun(placed, tensor, [&](char *address, size_t first, size_t bytes) {
    machine.download(&tensor.bytes[first], address, bytes);
  });
}

} // namespace nautilus::run

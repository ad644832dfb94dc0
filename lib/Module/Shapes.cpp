#include "nautilus/Module/Shapes.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/Limits.h"

#include <algorithm>
#include <utility>

namespace nautilus {

static constexpr int64_t kLargestGuardedSize = int64_t{1} << 30;
/// A guard that asks for this alignment is there for bulk copies, whose strides are positive and below 2^40.
static constexpr int64_t kBulkAlignment = 16, kBulkStrideLimit = int64_t{1} << 40;

std::vector<int64_t> typicalSizes(const Module &module) {
  std::vector<int64_t> sizes;
  for (const DynamicSize &size : module.sizes)
    sizes.push_back(size.typical);
  return sizes;
}

int64_t extentOf(const Buffer &buffer, size_t dimension, Sizes sizes) {
  return std::max<int64_t>(0, buffer.shape[dimension].evaluate(sizes));
}

Shape shapeOf(const Buffer &buffer, Sizes sizes) {
  Shape shape(buffer.shape.size());
  for (size_t d = 0; d < shape.size(); ++d)
    shape[d] = extentOf(buffer, d, sizes);
  return shape;
}

int64_t denseBytes(const Buffer &buffer, Sizes sizes) {
  int64_t bytes = bytesOf(buffer.element);
  for (size_t d = 0; d < buffer.shape.size(); ++d)
    if (__builtin_mul_overflow(bytes, extentOf(buffer, d, sizes), &bytes))
      bytes = INT64_MAX;
  if (bytes > kMostBufferBytes)
    throw InputError("'" + buffer.name + "' would have the shape " + toString(shapeOf(buffer, sizes)) +
                     ", which is past the limit of 2^48 bytes; use smaller sizes");
  return bytes;
}

std::string toString(std::span<const int64_t> shape) {
  std::string text;
  for (int64_t extent : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "[" + text + "]";
}

void bindSizes(const Module &module, std::span<const TensorView> inputs, std::span<int64_t> sizes) {
  if (inputs.size() != module.inputs.size() || sizes.size() != module.sizes.size())
    throw InputError("'" + module.name + "' takes " + std::to_string(module.inputs.size()) + " inputs and " +
                     std::to_string(module.sizes.size()) + " sizes");
  // Backwards, so that the first input to give a size has the last word, and a later one gets the blame.
  for (size_t i = inputs.size(); i-- > 0;)
    for (size_t d = std::min(inputs[i].shape.size(), module.inputs[i].shape.size()); d-- > 0;) {
      const std::vector<SizeExpr::Token> &tokens = module.inputs[i].shape[d].tokens;
      if (tokens.size() == 1 && tokens[0].op == SizeExpr::Op::Size)
        sizes[tokens[0].value] = inputs[i].shape[d];
    }
  for (size_t s = 0; s < sizes.size(); ++s)
    if (sizes[s] < 0)
      throw InputError("size '" + module.sizes[s].name + "' is negative");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Buffer &buffer = module.inputs[i];
    bool fits = inputs[i].shape.size() == buffer.shape.size();
    for (size_t d = 0; fits && d < buffer.shape.size(); ++d)
      fits = inputs[i].shape[d] == extentOf(buffer, d, sizes);
    if (!fits)
      throw InputError("input '" + buffer.name + "' has the shape " + toString(inputs[i].shape) +
                       ", but the static sizes and the inputs before it call for " +
                       toString(shapeOf(buffer, sizes)));
  }
}

const Buffer &bufferOf(const Module &module, const Variant &variant, uint32_t number) {
  if (number < module.inputs.size())
    return module.inputs[number];
  number -= module.inputs.size();
  return number < module.results.size() ? module.results[number]
                                        : variant.temporaries[number - module.results.size()].buffer;
}

static int64_t denseStride(const Buffer &buffer, size_t dimension, Sizes sizes) {
  uint64_t stride = 1;
  for (size_t d = dimension + 1; d < buffer.shape.size(); ++d)
    stride *= extentOf(buffer, d, sizes);
  return stride;
}

int64_t strideOf(const Buffer &buffer, std::span<const int64_t> strides, size_t dimension, Sizes sizes) {
  if (extentOf(buffer, dimension, sizes) == 1)
    return 0;
  return strides.empty() ? denseStride(buffer, dimension, sizes) : strides[dimension];
}

static bool meets(const Requirement &requirement, const Buffer &buffer, const TensorView &view, bool isInput,
                  Sizes sizes) {
  const int64_t alignment = requirement.alignmentBytes;
  if (reinterpret_cast<uintptr_t>(view.data) % alignment)
    return false;
  for (size_t d = 0; d < buffer.shape.size(); ++d) {
    // A kernel works out the strides of results and temporaries itself, so none of theirs is free.
    if (isInput && extentOf(buffer, d, sizes) == 1)
      continue;
    int64_t stride = view.strides.empty() ? denseStride(buffer, d, sizes) : view.strides[d], bytes = 0;
    if (d + 1 == buffer.shape.size())
      return !requirement.contiguousRows || stride == 1;
    if (__builtin_mul_overflow(stride, bytesOf(buffer.element), &bytes) || bytes % alignment)
      return false;
    if (alignment >= kBulkAlignment && (bytes <= 0 || bytes >= kBulkStrideLimit))
      return false;
  }
  return true;
}

bool admits(const Module &module, const Variant &variant, Sizes sizes, std::span<const TensorView> inputs,
            std::span<void *const> results) {
  if (!variant.guarded)
    return true;
  auto inRange = [](int64_t size) { return size >= 1 && size <= kLargestGuardedSize; };
  if (!std::all_of(sizes.begin(), sizes.end(), inRange))
    return false;
  for (size_t n = 0; n < module.inputs.size() + module.results.size() + variant.temporaries.size(); ++n)
    for (const SizeExpr &extent : bufferOf(module, variant, n).shape)
      if (!inRange(extent.evaluate(sizes)))
        return false;
  return std::all_of(variant.requirements.begin(), variant.requirements.end(), [&](const Requirement &r) {
    bool isInput = r.buffer < module.inputs.size();
    TensorView view;
    if (r.buffer < inputs.size())
      view = inputs[r.buffer];
    else if (!isInput && r.buffer - module.inputs.size() < results.size())
      view.data = results[r.buffer - module.inputs.size()];
    return meets(r, bufferOf(module, variant, r.buffer), view, isInput, sizes);
  });
}

int64_t layOutWorkspace(const Variant &variant, Sizes sizes, std::vector<int64_t> &offsets) {
  offsets.assign(variant.temporaries.size(), 0);
  for (const Temporary &temporary : variant.temporaries)
    offsets[temporary.slot] = std::max(offsets[temporary.slot], denseBytes(temporary.buffer, sizes));
  int64_t end = 0;
  for (int64_t &slot : offsets) {
    int64_t bytes = std::exchange(slot, end);
    end += (bytes + kWorkspaceAlignment - 1) / kWorkspaceAlignment * kWorkspaceAlignment;
    if (end > kMostBufferBytes)
      throw InputError("the workspace would be past the limit of 2^48 bytes; use smaller sizes");
  }
  return end;
}

} // namespace nautilus

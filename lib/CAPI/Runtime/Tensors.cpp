#include "Tensors.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/Limits.h"

#include <algorithm>

namespace nautilus::capi {

static DLDataType dataTypeOf(Element element) {
  // Codes that headers before DLPack 1.1 lack.
  constexpr uint8_t kBool = 6, kFloat8E4M3FN = 10, kFloat8E5M2 = 12;
  constexpr std::array<uint8_t, kElementNames.size()> kCodes = {
      kDLFloat, kDLBfloat, kDLFloat, kDLFloat, kFloat8E4M3FN, kFloat8E5M2,
      kBool,    kDLInt,    kDLUInt,  kDLInt,   kDLInt};
  return {kCodes[static_cast<size_t>(element)], static_cast<uint8_t>(8 * bytesOf(element)), 1};
}

static bool holds(DLDataType type, Element element) {
  DLDataType wanted = dataTypeOf(element);
  return type.code == wanted.code && type.bits == wanted.bits && type.lanes == 1;
}

static std::string describe(DLDataType type) {
  for (std::string_view name : kElementNames)
    if (holds(type, *elementNamed(name)))
      return std::string(name);
  return "of DLPack's type " + toString(std::array<int64_t, 3>{type.code, type.bits, type.lanes});
}

TensorView viewOf(const DLTensor &tensor, const Buffer &buffer) {
  if (!holds(tensor.dtype, buffer.element))
    throw InputError("'" + buffer.name + "' is " + describe(tensor.dtype) + "; convert it to " +
                     std::string(nautilus::nameOf(buffer.element)));
  const size_t rank = tensor.ndim;
  if (rank > kMostDimensions || (rank && !tensor.shape))
    throw InputError("'" + buffer.name + "' has no valid shape");
  return {reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset),
          {tensor.shape, rank},
          {tensor.strides, tensor.strides ? rank : 0}};
}

std::string nameOf(DLDevice device) {
  const std::string ordinal = std::to_string(device.device_id);
  switch (static_cast<int>(device.device_type)) {
  case kDLCPU:
    return "the CPU";
  case kDLCUDA:
    return "cuda:" + ordinal;
  case kDLROCM:
    return "rocm:" + ordinal;
  default:
    return "a device of DLPack's type " + std::to_string(device.device_type);
  }
}

void requireOn(DLDevice device, const DLTensor &tensor, const Buffer &buffer) {
  const int type = tensor.device.device_type;
  const bool isReached =
      device.device_type == kDLCPU
          ? type == kDLCPU || type == kDLCUDAHost || type == kDLROCMHost || type == kDLCUDAManaged
          : (type == device.device_type && tensor.device.device_id == device.device_id) ||
                (type == kDLCUDAManaged && device.device_type == kDLCUDA);
  if (!isReached)
    throw InputError("'" + buffer.name + "' is on " + nameOf(tensor.device) + ", and the executable on " +
                     nameOf(device) + "; move it, or create an executable there");
  if (!tensor.data && std::none_of(tensor.shape, tensor.shape + tensor.ndim, std::logical_not()))
    throw InputError("'" + buffer.name + "' has no memory");
}

void requireResult(const TensorView &view, const Buffer &buffer, Sizes sizes) {
  bool fits = view.shape.size() == buffer.shape.size();
  for (size_t d = 0; fits && d < view.shape.size(); ++d)
    fits = view.shape[d] == extentOf(buffer, d, sizes);
  if (!fits)
    throw InputError("result '" + buffer.name + "' has the shape " + toString(view.shape) +
                     ", but the inputs call for " + toString(shapeOf(buffer, sizes)));
  for (size_t d = 0; d < view.strides.size(); ++d)
    if (strideOf(buffer, view.strides, d, sizes) != strideOf(buffer, {}, d, sizes) &&
        denseBytes(buffer, sizes))
      throw InputError("result '" + buffer.name + "' has the strides " + toString(view.strides) +
                       "; a result is dense and row-major");
}

Signature::Signature(std::string name, const std::vector<Tensor> &inputs, const std::vector<Tensor> &results,
                     std::vector<DynamicSize> sizes)
    : name(std::move(name)), tensors(inputs), sizes(std::move(sizes)) {
  tensors.insert(tensors.end(), results.begin(), results.end());
  for (const Tensor &tensor : tensors)
    tensorInfos.push_back({tensor.name.c_str(), nautilus::nameOf(tensor.element).data(),
                           dataTypeOf(tensor.element), static_cast<int32_t>(tensor.shape.size()),
                           tensor.shape.data(), -1});
  for (size_t i = 0; i < results.size(); ++i)
    if (auto same = std::ranges::find(inputs, results[i].name, &Tensor::name); same != inputs.end())
      tensorInfos[inputs.size() + i].input = same - inputs.begin();
  for (const DynamicSize &size : this->sizes)
    sizeInfos.push_back({size.name.c_str(), size.typical});
  whole = {this->name.c_str(), inputs.size(),      results.size(),
           sizeInfos.size(),   tensorInfos.data(), tensorInfos.data() + inputs.size(),
           sizeInfos.data()};
}

static std::vector<Signature::Tensor> outlinesOf(const std::vector<Buffer> &buffers) {
  auto isSize = [](const SizeExpr::Token &token) { return token.op == SizeExpr::Op::Size; };
  std::vector<Signature::Tensor> tensors;
  for (const Buffer &buffer : buffers) {
    tensors.push_back({buffer.name, buffer.element});
    for (size_t d = 0; d < buffer.shape.size(); ++d)
      tensors.back().shape.push_back(
          std::ranges::any_of(buffer.shape[d].tokens, isSize) ? -1 : extentOf(buffer, d, {}));
  }
  return tensors;
}

Signature::Signature(const Module &module)
    : Signature(module.name, outlinesOf(module.inputs), outlinesOf(module.results), module.sizes) {}

} // namespace nautilus::capi

DLDataType nautilusTypeNamed(const char *name) {
  std::optional<nautilus::Element> element = nautilus::elementNamed(name ? name : "");
  return element ? nautilus::capi::dataTypeOf(*element) : DLDataType{};
}

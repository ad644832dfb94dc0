// Between DLPack's tensors and a Module's buffers.
#pragma once

#include "nautilus-c/runtime.h"
#include "nautilus/Module/Shapes.h"

namespace nautilus::capi {

/// Throws InputError if the tensor is malformed, or not of the buffer's type.
TensorView viewOf(const DLTensor &tensor, const Buffer &buffer);

/// Throws InputError unless kernels on `device` can reach the tensor.
void requireOn(DLDevice device, const DLTensor &tensor, const Buffer &buffer);

/// Throws InputError unless the tensor is dense and row-major, in the buffer's shape.
void requireResult(const TensorView &view, const Buffer &buffer, Sizes sizes);

/// "cuda:1"
std::string nameOf(DLDevice device);

/// Owns what a NautilusSignature points to.
class Signature {
public:
  struct Tensor {
    std::string name;
    Element element;
    Shape shape;
  };

  Signature(std::string name, const std::vector<Tensor> &inputs, const std::vector<Tensor> &results,
            std::vector<DynamicSize> sizes);
  explicit Signature(const Module &module);
  Signature(const Signature &) = delete;

  const NautilusSignature *get() const { return &whole; }
  /// A result's extents, which the owner may change.
  Shape &resultShape(size_t position) { return tensors[whole.inputCount + position].shape; }

private:
  std::string name;
  std::vector<Tensor> tensors;
  std::vector<DynamicSize> sizes;
  std::vector<NautilusTensorInfo> tensorInfos;
  std::vector<NautilusSize> sizeInfos;
  NautilusSignature whole;
};

} // namespace nautilus::capi

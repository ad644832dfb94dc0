// The .npy and .safetensors formats. Failures are thrown as InputError.
#pragma once

#include "nautilus/Tensors/HostTensor.h"

namespace nautilus {

/// A tensor as a file holds it. Files have more types and layouts than the language.
struct StoredTensor {
  std::string name; // empty in a .npy file
  std::optional<Element> element;
  /// Where `element` is none: an integer of `width` bytes.
  bool isSigned = false;
  int64_t width = 0;
  bool bigEndian = false, columnMajor = false;
  Shape shape;
  std::string_view data;
  /// Why it cannot be read. That matters only if it is wanted, as a file may hold others that can.
  std::string problem;

  /// Reals are rounded to a real type. An integer type takes only the values that it can hold.
  HostTensor convertTo(Element wanted) const;
  /// The bytes that the shape and width call for.
  uint64_t neededBytes() const;
};

/// Tells the format by its content. The tensors point into `file`.
std::vector<StoredTensor> readTensors(std::string_view file);
StoredTensor readNpy(std::string_view file);
std::vector<StoredTensor> readSafetensors(std::string_view file);

/// A type that the format lacks is written as f32.
std::string writeNpy(const HostTensor &tensor);
std::string writeSafetensors(const std::map<std::string, const HostTensor *> &tensors);

} // namespace nautilus

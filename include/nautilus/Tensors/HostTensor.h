// Tensors in the host's memory, in their storage types. Failures are thrown as InputError.
#pragma once

#include "nautilus/Module/Shapes.h"
#include "nautilus/Reference/Reference.h"

namespace nautilus {

/// Dense and row-major.
struct HostTensor {
  Element element = Element::F32;
  Shape shape;
  std::string bytes;

  /// Zeros.
  static HostTensor make(Element element, Shape shape);
  static HostTensor from(const reference::Array &array);
  reference::Array toArray() const;

  size_t size() const { return bytes.size() / bytesOf(element); }
  /// An element of any type.
  double real(size_t position) const;
  /// An element of an integer type.
  int64_t integer(size_t position) const;
  /// Rounds as the language's cast to the real type does.
  void setReal(size_t position, double value);
  /// False, with nothing written, if the integer type cannot hold the value.
  [[nodiscard]] bool setInteger(size_t position, int64_t value);

  /// The subscripts of an element.
  Shape subscriptsOf(size_t position) const;
  /// "f16[2, 64]"
  std::string type() const;
};

/// The value of the bits of a real type.
double decodeReal(uint64_t bits, Element element);

} // namespace nautilus

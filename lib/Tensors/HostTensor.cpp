#include "nautilus/Tensors/HostTensor.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace nautilus {

static_assert(std::endian::native == std::endian::little);

namespace {
/// A real type of 8 or 16 bits: a sign, an exponent and `fraction` bits.
struct SmallReal {
  int bits, fraction;
  bool hasInfinity = true;

  int bias() const { return (1 << (bits - fraction - 2)) - 1; }
  uint64_t signBit() const { return uint64_t{1} << (bits - 1); }
  uint64_t infinity() const { return (signBit() - 1) >> fraction << fraction; }
};
} // namespace

static SmallReal smallRealOf(Element element) {
  switch (element) {
  case Element::F16:
    return {16, 10};
  case Element::BF16:
    return {16, 7};
  case Element::F8E5M2:
    return {8, 2};
  default:
    return {8, 3, false};
  }
}

static double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

double decodeReal(uint64_t bits, Element element) {
  if (element == Element::F64)
    return std::bit_cast<double>(bits);
  if (element == Element::F32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  SmallReal type = smallRealOf(element);
  uint64_t magnitude = bits & (type.signBit() - 1), one = uint64_t{1} << type.fraction;
  if (type.hasInfinity ? magnitude > type.infinity() : magnitude == type.signBit() - 1)
    return NAN;
  int exponent = magnitude >> type.fraction;
  double value = type.hasInfinity && magnitude == type.infinity()
                     ? INFINITY
                     : (magnitude % one + (exponent ? one : 0)) *
                           powerOfTwo(std::max(exponent, 1) - type.bias() - type.fraction);
  return bits & type.signBit() ? -value : value;
}

/// The type holds `value` exactly.
static uint64_t encodeReal(double value, Element element) {
  if (element == Element::F64)
    return std::bit_cast<uint64_t>(value);
  if (element == Element::F32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  SmallReal type = smallRealOf(element);
  if (std::isnan(value))
    return type.signBit() - 1;
  uint64_t sign = std::signbit(value) ? type.signBit() : 0;
  if (std::isinf(value))
    return sign | type.infinity();
  int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 2047) - 1023, 1 - type.bias());
  // The leading 1 of a normal number carries into the exponent.
  auto significand = static_cast<uint64_t>(std::abs(value) * powerOfTwo(type.fraction - exponent));
  return sign | ((static_cast<uint64_t>(exponent + type.bias() - 1) << type.fraction) + significand);
}

template <typename Word>
static uint64_t loadAs(const std::string &bytes, size_t position) {
  Word word;
  std::memcpy(&word, bytes.data() + position * sizeof(Word), sizeof(Word));
  return word;
}

static uint64_t load(const HostTensor &tensor, size_t position) {
  switch (bytesOf(tensor.element)) {
  case 1:
    return loadAs<uint8_t>(tensor.bytes, position);
  case 2:
    return loadAs<uint16_t>(tensor.bytes, position);
  case 4:
    return loadAs<uint32_t>(tensor.bytes, position);
  default:
    return loadAs<uint64_t>(tensor.bytes, position);
  }
}

static void store(HostTensor &tensor, size_t position, uint64_t bits) {
  size_t width = bytesOf(tensor.element);
  std::memcpy(tensor.bytes.data() + position * width, &bits, width);
}

HostTensor HostTensor::make(Element element, Shape shape) {
  size_t bytes = bytesOf(element);
  for (int64_t extent : shape)
    bytes *= extent;
  return {element, std::move(shape), std::string(bytes, 0)};
}

HostTensor HostTensor::from(const reference::Array &array) {
  HostTensor tensor = make(array.element, array.shape);
  for (size_t i = 0; i < array.reals.size(); ++i)
    tensor.setReal(i, array.reals[i]);
  for (size_t i = 0; i < array.integers.size(); ++i)
    store(tensor, i, array.integers[i]);
  return tensor;
}

reference::Array HostTensor::toArray() const {
  reference::Array array{element, shape};
  array.reals.resize(isReal(element) ? size() : 0);
  array.integers.resize(isReal(element) ? 0 : size());
  for (size_t i = 0; i < array.reals.size(); ++i)
    array.reals[i] = real(i);
  for (size_t i = 0; i < array.integers.size(); ++i)
    array.integers[i] = integer(i);
  return array;
}

double HostTensor::real(size_t position) const {
  return isReal(element) ? decodeReal(load(*this, position), element)
                         : static_cast<double>(integer(position));
}

int64_t HostTensor::integer(size_t position) const {
  uint64_t bits = load(*this, position);
  return element == Element::I8    ? static_cast<int8_t>(bits)
         : element == Element::I32 ? static_cast<int32_t>(bits)
                                   : static_cast<int64_t>(bits);
}

void HostTensor::setReal(size_t position, double value) {
  store(*this, position, encodeReal(reference::roundToReal(value, element), element));
}

bool HostTensor::setInteger(size_t position, int64_t value) {
  if (reference::saturate(value, element) != value)
    return false;
  store(*this, position, value);
  return true;
}

Shape HostTensor::subscriptsOf(size_t position) const {
  Shape subscripts(shape.size());
  for (size_t d = shape.size(); d-- > 0; position /= shape[d])
    subscripts[d] = position % shape[d];
  return subscripts;
}

std::string HostTensor::type() const {
  return std::string(nameOf(element)) + (shape.empty() ? "" : toString(shape));
}

} // namespace nautilus

#include "Agreement.h"

#include <cmath>
#include <cstring>
#include <vector>

namespace nautilus::measure {
namespace {

template <typename T>
T at(std::string_view bytes, size_t position) {
  T value;
  std::memcpy(&value, bytes.data() + position * sizeof(T), sizeof(T));
  return value;
}

/// The value of each pattern of a type of one or two bytes.
std::vector<double> valuesOf(Element element) {
  const int bits = 8 * bytesOf(element);
  const int fraction = element == Element::F16      ? 10
                       : element == Element::BF16   ? 7
                       : element == Element::F8E5M2 ? 2
                                                    : 3;
  const int top = (1 << (bits - 1 - fraction)) - 1, one = 1 << fraction;
  std::vector<double> values(size_t{1} << bits);
  for (int pattern = 0; pattern < 1 << bits; ++pattern) {
    int exponent = pattern >> fraction & top, digits = pattern & (one - 1);
    double value = std::ldexp(exponent ? one + digits : digits, std::max(exponent, 1) - top / 2 - fraction);
    if (exponent == top && element != Element::F8E4M3FN)
      value = digits ? NAN : INFINITY;
    else if (exponent == top && digits == one - 1)
      value = NAN;
    values[pattern] = pattern >> (bits - 1) ? -value : value;
  }
  return values;
}

template <typename Read>
size_t countMismatches(std::string_view actual, std::string_view expected, size_t count, Leeway leeway,
                       Read read) {
  long double squares = 0;
  for (size_t i = 0; i < count; ++i)
    if (long double value = read(expected, i); std::isfinite(value))
      squares += value * value;
  const double slack = leeway.relative * std::sqrt(squares / count) + leeway.absolute;
  size_t mismatches = 0;
  for (size_t i = 0; i < count; ++i) {
    double value = read(actual, i), wanted = read(expected, i);
    mismatches += std::isfinite(wanted)
                      ? !(std::abs(value - wanted) <= leeway.relative * std::abs(wanted) + slack)
                      : value != wanted && !(std::isnan(value) && std::isnan(wanted));
  }
  return mismatches;
}

} // namespace

std::string disagreement(std::string_view actual, std::string_view expected, Element element, Leeway leeway) {
  if (actual == expected)
    return "";
  const size_t size = bytesOf(element), count = expected.size() / size;
  size_t mismatches = 0;
  if (!isReal(element)) {
    for (size_t i = 0; i < count; ++i)
      mismatches += actual.substr(i * size, size) != expected.substr(i * size, size);
  } else if (size > 2) {
    mismatches = size == 4 ? countMismatches(actual, expected, count, leeway, at<float>)
                           : countMismatches(actual, expected, count, leeway, at<double>);
  } else {
    std::vector<double> values = valuesOf(element);
    mismatches = countMismatches(actual, expected, count, leeway, [&](std::string_view bytes, size_t i) {
      return values[size == 1 ? at<uint8_t>(bytes, i) : at<uint16_t>(bytes, i)];
    });
  }
  if (mismatches <= leeway.mismatches)
    return "";
  return "differs from the default schedule's in " + std::to_string(mismatches) + " of " +
         std::to_string(count) + " elements";
}

} // namespace nautilus::measure

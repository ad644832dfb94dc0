// How the libraries that do without LLVM report a failure.
#pragma once

#include <stdexcept>

namespace nautilus {

/// Something that the caller supplied is wrong; the message says what.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A kernel or the driver failed.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

} // namespace nautilus

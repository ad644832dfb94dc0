// The border between exceptions and statuses.
#pragma once

#include "nautilus-c/runtime.h"
#include "nautilus/Module/Error.h"

#include <string>

namespace nautilus::capi {

struct SpecError : InputError {
  using InputError::InputError;
};

/// The status of the exception that is being handled, whose message it keeps.
NautilusStatus statusOfException() noexcept;

template <typename Body>
NautilusStatus guarded(Body body) noexcept {
  try {
    body();
    return NAUTILUS_OK;
  } catch (...) {
    return statusOfException();
  }
}

template <typename T>
T &given(T *pointer, const char *name) {
  if (!pointer)
    throw InputError(std::string("'") + name + "' is null");
  return *pointer;
}

/// Leaves the handle null on a failure.
template <typename Handle, typename Make>
NautilusStatus create(Handle **handle, Make make) noexcept {
  return guarded([&] {
    given(handle, "the place for the new handle") = nullptr;
    *handle = make();
  });
}

} // namespace nautilus::capi

// What the stand-ins for CUDA's driver and for HIP have in common.
#pragma once

#include "Machine/Device.h"

#include <mutex>

#define NAUTILUS_EXPORT extern "C" __attribute__((visibility("default")))

namespace nautilus::emulator {

struct State {
  explicit State(const Model &model) : device{model} {}

  std::mutex mutex;
  Device device;
  std::string lastFault;
};

/// Each library defines this for itself.
State &libraryState();

/// Runs the body of an entry point under the lock, and turns a Fault into its status.
template <typename Body>
Status guard(Body body) {
  State &state = libraryState();
  const std::lock_guard lock(state.mutex);
  try {
    body(state);
    return Status::Success;
  } catch (const Fault &fault) {
    state.lastFault = fault.message;
    return fault.status;
  } catch (const std::bad_alloc &) {
    state.lastFault = "the host is out of memory";
    return Status::OutOfMemory;
  }
}

/// What a pointer argument points at.
template <typename T>
T &at(T *pointer) {
  if (!pointer)
    fail(Status::InvalidValue, "an argument is null");
  return *pointer;
}

} // namespace nautilus::emulator

// The state behind the driver API, and the way that every entry point reaches it.
#pragma once

#include "Machine/Cluster.h"

#include <list>
#include <mutex>

#define NAUTILUS_EXPORT extern "C" __attribute__((visibility("default")))

namespace nautilus::emulator {

struct Driver {
  /// Never destroyed, so that a client's own destructors may still call it.
  static Driver &get();

  Kernel &kernel(const void *handle);
  std::list<Program>::iterator program(const void *handle);

  std::mutex mutex;
  Device device;
  std::list<Program> programs;
  std::string lastFault;
  bool initialised = false;
  /// The primary context is the only one, and its handle is this object's address.
  unsigned contextUsers = 0;
  static thread_local std::vector<void *> contextStack;
};

enum class Needs { Nothing, Initialisation, Context };
void require(const Driver &driver, Needs needs);

/// Runs the body of an entry point under the lock, and turns a Fault into its status.
template <typename Body>
Status enter(Needs needs, Body body) {
  Driver &driver = Driver::get();
  const std::lock_guard lock(driver.mutex);
  try {
    require(driver, needs);
    body(driver);
    return Status::Success;
  } catch (const Fault &fault) {
    driver.lastFault = fault.message;
    return fault.status;
  } catch (const std::bad_alloc &) {
    driver.lastFault = "the host is out of memory";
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

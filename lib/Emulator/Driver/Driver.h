// The state behind the driver API, and the way that every entry point reaches it.
#pragma once

#include "Driver/State.h"
#include "Machine/Cluster.h"

#include <list>

namespace nautilus::emulator {

struct Driver : State {
  Driver() : State(models[0]) {}
  /// Never destroyed, so that a client's own destructors may still call it.
  static Driver &get();

  Kernel &kernel(const void *handle);
  std::list<Program>::iterator program(const void *handle);

  std::list<Program> programs;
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
  return guard([&](State &) {
    require(Driver::get(), needs);
    body(Driver::get());
  });
}

} // namespace nautilus::emulator

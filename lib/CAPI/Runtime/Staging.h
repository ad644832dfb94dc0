// The emulator has memory of its own, so tensors of the host go there and back.
#pragma once

#include "nautilus/Runtime/Machine.h"

#include <mutex>

namespace nautilus::capi {

/// The emulator for a target, from the folder of this library.
std::unique_ptr<Machine> openEmulatorBeside(std::string_view target);

/// A process has one emulated device. Whoever holds this lock has it, as that target's.
[[nodiscard]] std::unique_lock<std::mutex> takeEmulator(std::string_view target);

class Staging {
public:
  explicit Staging(Machine &machine) : machine(machine) {}

  void clear() { copies.clear(); }
  /// Makes room for a tensor, with its strides and alignment, and gives its address there.
  void *add(const TensorView &view, Element element, bool isRead, bool isWritten);
  void upload();
  void download();

private:
  struct Copy {
    Machine::Memory memory;
    char *host, *device;
    size_t bytes;
    bool isRead, isWritten;
  };

  Machine &machine;
  std::vector<Copy> copies;
};

} // namespace nautilus::capi

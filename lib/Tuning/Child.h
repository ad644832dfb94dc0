#pragma once

#include "nautilus/Tuning/Protocol.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <chrono>
#include <optional>
#include <sys/types.h>

namespace nautilus {

/// A process that does what might crash or hang. It dies with this object, and with the thread that made it.
class Child {
public:
  /// Runs a command of the shell, with its standard input and output connected here.
  explicit Child(const std::string &command);
  /// Runs `work` in a copy of this process, and sends what it gives.
  explicit Child(llvm::function_ref<Message()> work);
  Child(const Child &) = delete;
  ~Child();

  /// Each fails if the child has gone, or takes longer than that.
  bool send(const Message &message, double seconds);
  std::optional<Message> receive(double seconds);
  bool timedOut() const { return late; }

private:
  using Deadline = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  /// In the child it gives that one's end of the connection, and in the parent -1.
  int start();
  bool transfer(char *data, size_t size, bool sends, Deadline deadline);

  pid_t process = -1;
  int connection = -1;
  bool late = false;
};

} // namespace nautilus

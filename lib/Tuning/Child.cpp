#include "Child.h"

#include "nautilus/Module/Error.h"

#include <cmath>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace nautilus {

static constexpr size_t kLongestHeadline = 4096, kLargestAnswer = 1 << 30;

int Child::start() {
  // Unlike a pipe, a socket can be written to without the risk of SIGPIPE.
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
    throw InputError(std::string("cannot connect to a process: ") + std::strerror(errno));
  pid_t parent = getpid();
  process = fork();
  int reason = errno;
  close(ends[process == 0 ? 0 : 1]);
  if (process < 0) {
    close(ends[0]);
    throw InputError(std::string("cannot start a process: ") + std::strerror(reason));
  }
  // A group of its own lets what it starts be ended with it.
  setpgid(process, process);
  if (process > 0) {
    connection = ends[0];
    return -1;
  }
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
    _exit(1);
  rlimit noCore{};
  setrlimit(RLIMIT_CORE, &noCore);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    std::signal(fault, SIG_DFL);
  std::signal(SIGTTOU, SIG_IGN);
  return ends[1];
}

Child::Child(const std::string &command) {
  std::string line = "exec " + command;
  if (int end = start(); end >= 0) {
    dup2(end, STDIN_FILENO);
    dup2(end, STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", line.c_str(), nullptr);
    _exit(127);
  }
}

Child::Child(llvm::function_ref<Message()> work) {
  int end = start();
  if (end < 0)
    return;
  connection = end;
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
  try {
    _exit(!send(work(), INFINITY));
  } catch (...) {
    _exit(1);
  }
}

Child::~Child() {
  // One that is well gets a moment to leave by itself, so that it can clean up.
  constexpr double kGraceSeconds = 5;
  char byte = 0;
  shutdown(connection, SHUT_WR);
  if (!late)
    transfer(&byte, 1, /*sends=*/false, std::chrono::steady_clock::now() + Deadline::duration(kGraceSeconds));
  close(connection);
  kill(-process, SIGKILL);
  while (waitpid(process, nullptr, 0) < 0 && errno == EINTR)
    ;
}

bool Child::transfer(char *data, size_t size, bool sends, Deadline deadline) {
  while (size > 0) {
    ssize_t moved = sends ? ::send(connection, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                          : recv(connection, data, size, MSG_DONTWAIT);
    if (moved > 0) {
      data += moved;
      size -= moved;
      continue;
    }
    if (moved == 0 || (errno != EAGAIN && errno != EINTR))
      return false;
    double left = (deadline - std::chrono::steady_clock::now()).count();
    if ((late = left <= 0))
      return false;
    pollfd wanted{connection, static_cast<short>(sends ? POLLOUT : POLLIN)};
    poll(&wanted, 1, 1 + 1000 * std::min(left, 60.0));
  }
  return true;
}

bool Child::send(const Message &message, double seconds) {
  Deadline deadline = std::chrono::steady_clock::now() + Deadline::duration(seconds);
  std::string headline = message.headline();
  return transfer(headline.data(), headline.size(), /*sends=*/true, deadline) &&
         transfer(const_cast<char *>(message.bytes.data()), message.bytes.size(), /*sends=*/true, deadline);
}

std::optional<Message> Child::receive(double seconds) {
  Deadline deadline = std::chrono::steady_clock::now() + Deadline::duration(seconds);
  std::string headline;
  for (char next = 0; next != '\n'; headline += next)
    if (headline.size() > kLongestHeadline || !transfer(&next, 1, /*sends=*/false, deadline))
      return std::nullopt;
  Message message;
  if (!message.parseHeadline(headline, kLargestAnswer) ||
      !transfer(message.bytes.data(), message.bytes.size(), /*sends=*/false, deadline))
    return std::nullopt;
  return message;
}

} // namespace nautilus

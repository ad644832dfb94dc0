#include "Signals.h"

#include "llvm/Support/Compiler.h"
#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <unistd.h>

namespace nautilus::run {

static std::atomic<const char *> activity = "working";

Activity::Activity(const char *doing) : before(activity.exchange(doing)) {}
Activity::~Activity() { activity = before; }

/// Safe in a signal handler.
[[noreturn]] static void endWith(const char *cause, const char *remark, int status) {
  for (const char *piece : {"error: ", cause, " while ", activity.load(), remark})
    if (write(STDERR_FILENO, piece, std::strlen(piece)) < 0)
      break;
  _exit(status);
}

static void endWithFault(const char *cause) {
  endWith(cause, ". This is a fault in Nautilus; please report it, with the spec and the flags\n", 2);
}

static void onCrash(int signal) {
  endWithFault(signal == SIGSEGV || signal == SIGBUS ? "a bad memory access"
               : signal == SIGABRT                   ? "an abort"
                                                     : "a bad instruction");
}

void catchSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  llvm::install_fatal_error_handler([](void *, const char *reason, bool) { endWithFault(reason); });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { endWith("memory ran out", "; use smaller sizes\n", 1); });
  // The sanitizer's own report says more.
  if (LLVM_ADDRESS_SANITIZER_BUILD)
    return;

  struct sigaction action{};
  action.sa_handler = onCrash;
  action.sa_flags = SA_ONSTACK;
  for (int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    sigaction(signal, &action, nullptr);
}

void catchStackOverflow() {
  static char spareStack[1 << 16];
  stack_t stack{.ss_sp = spareStack, .ss_size = sizeof(spareStack)};
  if (!LLVM_ADDRESS_SANITIZER_BUILD)
    sigaltstack(&stack, nullptr);
}

} // namespace nautilus::run

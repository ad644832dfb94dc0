// How the emulator gives up. A Fault travels to the driver's entry point, which returns its status.
#pragma once

#include <string>

namespace nautilus::emulator {

/// The values of CUresult that the emulator returns. hipError_t has the same numbers.
enum class Status {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  NotInitialized = 3,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  NotFound = 500,
  IllegalAddress = 700,
  LaunchOutOfResources = 701,
  LaunchTimeout = 702,
  IllegalInstruction = 715,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  InvalidClusterSize = 912,
};

struct Fault {
  Status status;
  std::string message;
};

[[gnu::format(printf, 1, 2)]] std::string format(const char *pattern, ...);
/// A line of the code, numbered from 1, as a report shows it.
std::string quoteLine(std::string_view text, unsigned line);
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(Status status, const char *pattern, ...);
/// Fails for a broken rule that hardware would not report.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void violate(const char *pattern, ...);

} // namespace nautilus::emulator

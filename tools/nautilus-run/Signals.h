// The tool ends with an exit status, even after a crash.
#pragma once

namespace nautilus::run {

/// Turns a crash into a message and exit status 2, and a closed pipe or a full quota into a failed write.
void catchSignals();

/// Extends that to an overflow of the calling thread's stack. One thread may call it.
void catchStackOverflow();

/// What such a message says was going on, for as long as this lasts.
class Activity {
public:
  explicit Activity(const char *doing);
  Activity(const Activity &) = delete;
  ~Activity();

private:
  const char *before;
};

} // namespace nautilus::run

#pragma once

#include "Agreement.h"

#include "nautilus/Runtime/Executable.h"
#include "nautilus/Tuning/Protocol.h"

#include <cmath>

namespace nautilus::measure {

/// One problem's tensors on a machine, and the results that every candidate must give.
class Bench {
public:
  Bench(std::vector<std::string> inputs, const Message &baseline);

  std::string machineName() const;
  /// Each gives the answers of Protocol.h.
  Message time(const std::string &module, double bestSeconds);
  std::vector<Message> race(const std::vector<std::string> &modules, size_t rounds);

private:
  struct Loaded {
    Loaded(const std::string &file, Bench &bench);
    Executable executable;
    Call call;
    /// Of one call, as last seen.
    double seconds = 0;
  };

  std::vector<std::string> runOnce(Loaded &loaded);
  std::string check(Loaded &loaded);
  /// The mean of enough calls to fill that long.
  double sample(Loaded &loaded, double leastSeconds);
  /// How much slower than at its best the baseline runs just now.
  double pace();

  std::unique_ptr<Machine> machine;
  bool usesThreadClock = false;
  Module outline;
  std::vector<Shape> shapes;
  std::vector<Machine::Memory> inputs, results;
  Machine::Memory workspace;
  int64_t workspaceBytes = -1;
  /// What each result holds before a run, if it is written in place, and what it must hold after.
  std::vector<std::string> initial, expected;
  std::vector<Leeway> leeways;
  std::optional<Loaded> pacer;
  double quietSeconds = INFINITY;
};

} // namespace nautilus::measure

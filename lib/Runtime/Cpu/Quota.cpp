#include "nautilus/Runtime/Cpu.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <sched.h>

namespace nautilus {

/// Version 2 has "max 100000" or "150000 100000" in one file; version 1 has -1 or a quota, and a period.
static int64_t quotaOfGroup(const std::string &folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? (quota - 1) / period + 1 : INT_MAX;
}

int cpuQuota(const std::string &root) {
  int64_t least = INT_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // Each ancestor limits the group too, and a container sees its own at the top.
    path = "/" + path + "/";
    for (size_t end = 0; end != std::string::npos; end = path.find('/', end + 1))
      least = std::min(least, quotaOfGroup(root + "/sys/fs/cgroup/" + controllers + path.substr(0, end)));
  }
  return static_cast<int>(least);
}

int availableCpuThreads() {
  static const int quota = cpuQuota("");
  cpu_set_t allowed[8] = {};
  if (sched_getaffinity(0, sizeof allowed, allowed))
    return 1;
  return std::clamp(CPU_COUNT_S(sizeof allowed, allowed), 1, quota);
}

} // namespace nautilus

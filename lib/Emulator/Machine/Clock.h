// Happens-before, by vector clocks. An agent is anything that touches memory in an order of its own: a warp's
// threads, each of its asynchronous queues, or the copies that report to one mbarrier. An access is stamped
// with its agent's time, and is ordered before a warp if the warp's clock has reached that time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace nautilus::emulator {

/// The agents of warp w are numbered from w * agentsPerWarp. Those of mbarriers follow the last warp's.
enum Agent : uint32_t {
  Threads,
  /// Not an agent of its own: how far Threads had come before a fence.proxy.async.
  FencedThreads,
  /// Only a warp group's first warp has one. Its time counts committed groups.
  Products,
  BulkReads,
  BulkWrites,
  AsyncCopies,
  agentsPerWarp,
};

struct Stamp {
  uint32_t agent = 0, time = 0;
};

class Clock {
public:
  uint32_t operator[](uint32_t agent) const { return agent < times.size() ? times[agent] : 0; }
  bool covers(Stamp stamp) const { return (*this)[stamp.agent] >= stamp.time; }
  /// Whether a proxy fence lies between an access by threads and this clock.
  bool coversFenced(Stamp stamp) const { return covers({stamp.agent + FencedThreads, stamp.time}); }
  void clear() { times.clear(); }

  void reach(Stamp stamp) {
    grow(stamp.agent + 1);
    times[stamp.agent] = std::max(times[stamp.agent], stamp.time);
  }

  void join(const Clock &other) {
    grow(other.times.size());
    for (size_t agent = 0, end = other.times.size(); agent < end; ++agent)
      times[agent] = std::max(times[agent], other.times[agent]);
  }

private:
  void grow(size_t size) {
    if (times.size() < size)
      times.resize(size);
  }

  std::vector<uint32_t> times;
};

/// One instruction's use of memory.
struct Access {
  enum Kind : uint8_t { Load, Store, Atomic, BarrierInit, AsyncCopy, BulkLoad, BulkStore, Product } kind;
  Stamp stamp;
  uint32_t line;
  /// The warp that issued it, by its number in the cluster.
  uint32_t warp;

  bool usesAsyncProxy() const { return kind >= BulkLoad; }
};

} // namespace nautilus::emulator

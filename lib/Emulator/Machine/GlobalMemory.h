// Device allocations, with checks of bounds, of reads of what was never written, and of races.
#pragma once

#include "Fault.h"
#include "Machine/Cache.h"
#include "Machine/Clock.h"
#include "Machine/Limits.h"
#include "nautilus/Emulator/Emulator.h"

#include <memory>

namespace nautilus::emulator {

/// The top bits of a generic address name a window: one of these, or one allocation. So an access that strays
/// cannot land in a neighbour, and the host cannot follow a device pointer by mistake.
constexpr unsigned windowBits = 40;
enum Window : uint64_t { SharedWindow = 0x801, LocalWindow, ParameterWindow, FirstAllocationWindow = 0x810 };

class GlobalMemory {
public:
  GlobalMemory(const Model &model, NautilusEmulatorCounters &counters);
  ~GlobalMemory();

  uint64_t allocate(uint64_t bytes);
  void release(uint64_t address);
  uint8_t *forHost(uint64_t address, uint64_t bytes, bool writes);
  bool contains(uint64_t address) const;
  uint64_t freeBytes() const;

  /// Earlier launches are ordered before this one; earlier clusters of this launch are not.
  void beginLaunch() { launchStart = clusterStart = nextAgent; }
  void beginCluster() { clusterStart = nextAgent, acquired = false; }
  /// An atomic or acquiring access is taken to order the earlier clusters before this one.
  void acquireEarlierClusters() { acquired = true; }

  const uint8_t *read(uint64_t address, uint64_t bytes, const Access &access, const Clock &clock);
  void write(uint64_t address, uint64_t bytes, const uint8_t *data, const Access &access, const Clock &clock);
  /// For reads of tensor maps, which are neither counted nor ordered like data.
  const uint8_t *peek(uint64_t address, uint64_t bytes);

  Cache cache;

private:
  struct Allocation;
  struct Mark;
  Allocation &find(uint64_t address, uint64_t bytes, Status status) const;
  void count(Allocation &allocation, uint64_t address, uint64_t bytes, bool writes);
  Mark markOf(const Access &access);
  bool isOrdered(Mark mark, const Clock &clock) const;
  [[noreturn]] void race(uint64_t address, const char *now, const char *before, Mark mark) const;

  const Model &model;
  NautilusEmulatorCounters &counters;
  std::vector<std::unique_ptr<Allocation>> allocations;
  uint64_t allocatedBytes = 0;
  /// Agents are numbered on from one cluster to the next, so that old marks need no clearing.
  uint64_t nextAgent = 1, launchStart = 1, clusterStart = 1;
  bool acquired = false;
};

} // namespace nautilus::emulator

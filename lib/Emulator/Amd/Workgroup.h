// A workgroup's waves and LDS. A launch runs its workgroups one after another through one Workgroup.
#pragma once

#include "Amd/Program.h"
#include "Machine/Device.h"
#include "Machine/Interleaver.h"
#include "Machine/SharedMemory.h"

namespace nautilus::emulator::amd {

class Workgroup;

struct Launch {
  Extent grid, block;
  uint32_t ldsBytes;
  std::vector<uint64_t> arguments;
};

template <typename Visitor>
void forEachLane(Mask lanes, Visitor visitor) {
  for (; lanes; lanes &= lanes - 1)
    visitor(unsigned(std::countr_zero(lanes)));
}

struct Wave {
  struct alignas(64) Slot {
    uint64_t lanes[waveSize];
  };
  /// Lanes that wait to enter a block.
  struct Path {
    uint64_t rank;
    uint32_t block;
    Mask lanes;
  };

  Wave(Workgroup &group, unsigned index);
  /// Readies the wave for its workgroup's next position in the grid.
  void start();
  /// Runs until it ends, waits at a barrier, or has used its budget. Returns the instructions that it began.
  int64_t run(int64_t budget);

  uint64_t *operator[](uint32_t slot) { return slots[slot].lanes; }
  /// Sets the active lanes of a slot to `valueOf(lane)`.
  template <typename Function>
  void assign(uint32_t slot, Function valueOf) {
    uint64_t *result = (*this)[slot];
    if (active != allLanes)
      return forEachLane(active, [&](unsigned lane) { result[lane] = valueOf(lane); });
    for (unsigned lane = 0; lane < waveSize; ++lane)
      result[lane] = valueOf(lane);
  }

  Stamp now() const { return {index, clock[index]}; }
  Access access(Access::Kind kind) const { return {kind, now(), line, index}; }
  /// Waits for its accesses so far, so that a barrier orders them.
  void drain() { drained = now(), clock.reach({index, drained.time + 1}); }

  Workgroup &group;
  const unsigned index;
  std::vector<Slot> slots;
  uint32_t block = 0, step = 0, line = 0;
  /// None once the wave has ended.
  Mask active = 0;
  std::vector<Path> parked;
  Clock clock;
  Stamp drained;
  bool atBarrier = false;

private:
  void leave(const Block &finished);
};

class Workgroup {
public:
  Workgroup(Device &device, const Kernel &kernel, const Launch &launch);
  void runGrid();

  Device &device;
  const Kernel &kernel;
  const Launch &launch;
  SharedMemory lds;
  Extent position{};
  /// How often waves have entered each block.
  std::vector<uint64_t> executions;

private:
  void schedule();
  /// Returns false if no wave is left to wait.
  bool releaseBarrier();

  std::vector<Wave> waves;
  Interleaver interleaver;
  const Wave *culprit = nullptr;
};

} // namespace nautilus::emulator::amd

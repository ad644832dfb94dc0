// The blocks that run together, and the scheduler that interleaves their warps. A launch runs its clusters
// one after another through one Cluster; without clusters, each has a single block.
#pragma once

#include "Machine/Device.h"
#include "Machine/Interleaver.h"
#include "Machine/SharedMemory.h"
#include "Machine/Warp.h"

#include <map>
#include <set>
#include <span>

namespace nautilus::emulator {

struct Launch {
  Extent grid, block, cluster;
  uint32_t sharedBytes;
  std::vector<uint8_t> parameters;
};

struct NamedBarrier {
  /// In warps. An `expected` of zero means all that have not exited.
  unsigned expected = 0, arrived = 0;
  std::vector<Warp *> waiting;
  Clock clock;
};

struct MBarrier {
  uint32_t place = 0, agent = 0;
  bool valid = false;
  uint32_t expected = 0, pending = 0, phase = 0;
  int64_t pendingBytes = 0;
  /// The time of the current phase's copies. Unlike the phase, it runs on when the barrier is initialised
  /// again.
  uint32_t time = 1;
  uint32_t copiesInFlight = 0;
  /// The time and the line of the latest copy, and the latest time that a wait has seen complete.
  uint32_t copyTime = 0, copyLine = 0, seenTime = 0;
  /// What has been released into the current phase, and into those that are complete.
  Clock gathering, completed;
};

struct Block {
  unsigned rank = 0;
  Extent position{};
  std::span<Warp> warps;
  unsigned liveWarps = 0;
  std::array<NamedBarrier, limits::namedBarriers> barriers;
  /// The registers for each thread that setmaxnreg has given back, in each quarter of the processor.
  std::array<unsigned, 4> freeRegisters{};
  /// The latest use of its shared memory by each warp of another block, and what its own warps knew at exit.
  std::map<uint32_t, Access> visits;
  Clock exited;
};

class Cluster {
public:
  Cluster(Device &device, const Kernel &kernel, const Launch &launch);
  void runGrid();

  /// Tells the scheduler that blocked warps may be able to go on.
  void signal() { ++events; }
  void retire(Warp &warp);
  /// Lets the barrier's warps go if all have arrived.
  void tryRelease(Block &block, NamedBarrier &barrier);
  void tryReleaseCluster();

  /// Where a shared::cluster address points. One made by mapa has the block's rank plus one in its top byte.
  uint32_t locate(const Warp &warp, Space space, uint64_t address, unsigned bytes, unsigned alignment) const;
  static uint32_t remoteAddress(uint32_t address, unsigned rank) {
    return (address & 0xffffff) | (rank + 1) << 24;
  }

  /// Notes an access by threads. If it is to another block, that block must not be able to exit before it.
  void visit(const Warp &warp, uint32_t place, const Access &access) {
    if (blocks.size() > 1 && shared.rankAt(place) != warp.block.rank)
      blocks[shared.rankAt(place)].visits[warp.id] = access;
  }

  void initialise(uint32_t place, uint32_t count);
  MBarrier &barrierAt(uint32_t place, const Warp &user);
  void arrive(MBarrier &barrier, uint32_t count);
  void expectBytes(MBarrier &barrier, int64_t bytes);
  /// The copy's bytes reach the barrier at some later point that the seed chooses.
  void completeLater(MBarrier &barrier, uint32_t bytes, Warp &issuer, const Instruction &instruction);

  /// Records a form that depends on run-time values. `describe` is called once for each instruction and key.
  template <typename Describe>
  void recordForm(const Instruction &instruction, uint64_t key, Describe describe) {
    if (recorded.emplace(&instruction, key).second)
      describe(device.forms);
  }
  void recordForm(const Instruction &instruction);

  Device &device;
  const Kernel &kernel;
  const Launch &launch;
  /// For each thread; zero if the kernel's directives do not fix it.
  const unsigned registersAtLaunch;
  SharedMemory shared;
  std::vector<Block> blocks;
  std::vector<Warp> warps;
  /// How often warps have got past each instruction.
  std::vector<uint64_t> executions;
  Interleaver interleaver;
  /// The state of barrier.cluster.
  uint32_t phase = 0;
  Clock gathering, completed;
  /// Tensor maps that a kernel has written, and no fence.proxy.tensormap has acquired.
  std::set<uint64_t> unfencedMaps;

private:
  struct Completion {
    MBarrier *barrier;
    uint32_t bytes, line;
    const Warp *issuer;
    uint64_t due;
  };

  void start(const Extent &position);
  void schedule();
  void complete(size_t index);
  void tryCompletePhase(MBarrier &barrier);
  void checkExit();
  [[noreturn]] void reportDeadlock();

  std::map<uint32_t, MBarrier> barriers;
  std::vector<Completion> completions;
  std::set<std::pair<const Instruction *, uint64_t>> recorded;
  std::vector<bool> formRecorded;
  uint64_t events = 1, turns = 0;
  unsigned liveWarps = 0;
  /// Whom a fault is about: the warp, and its current instruction unless a line is given.
  const Warp *culprit = nullptr;
  uint32_t culpritLine = 0;
};

} // namespace nautilus::emulator

// A warp: its registers, its diverged paths, and the asynchronous work that it has issued.
#pragma once

#include "Machine/Clock.h"
#include "Ptx/Program.h"

#include <bit>

namespace nautilus::emulator {

struct Block;
class Cluster;
struct MBarrier;

/// The lanes of a mask, for a range-based loop.
struct Lanes {
  Mask rest;

  Lanes begin() const { return *this; }
  Lanes end() const { return {0}; }
  unsigned operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const Lanes &) const = default;
};

/// Which registers wgmma instructions own. A product counts as running until the wait that covers it.
struct ProductQueue {
  struct Use {
    /// The group of the last wgmma to use the register, and that instruction's line.
    uint32_t group = 0, productLine = 0;
    /// How many wgmma.fence came before the last other instruction to touch it, and that one's line.
    uint32_t fences = 0, touchLine = 0;
    bool accumulates = false;
  };
  std::vector<Use> uses;
  uint32_t fences = 0, committed = 0, complete = 0;
  /// The group and the line of the latest wgmma.
  uint32_t latest = 0, latestLine = 0;

  /// Checks and records an instruction other than wgmma.
  void touch(const Instruction &instruction);
  /// Checks and records one register of a wgmma.
  void claim(Register where, bool accumulates, uint32_t line);
};

/// Bulk stores, which each thread commits and waits for by itself.
struct BulkQueue {
  struct Store {
    uint32_t time, lane, group, line;
    bool read, written;
  };
  std::vector<Store> pending;
  uint32_t issued = 0;
  std::array<uint32_t, warpSize> committed{};
};

struct AsyncCopyQueue {
  uint32_t issued = 0;
  /// For each committed group, how many copies had been issued by then.
  std::vector<uint32_t> groups;
};

struct Warp {
  struct alignas(64) Slot {
    uint32_t words[warpSize];
  };
  struct Path {
    uint32_t pc;
    Mask lanes;
  };

  Warp(Cluster &cluster, Block &block, unsigned index, unsigned id);
  /// Readies the warp for its block's next position in the grid.
  void start();
  /// Runs at most `budget` instructions and takes them off it. Returns false if every path is blocked.
  bool run(int64_t &budget);

  template <typename T>
  T *lanes(Register where) {
    return reinterpret_cast<T *>(slots.data() + where.slot);
  }
  Mask predicate(Register where) { return *lanes<Mask>(where) ^ (where.negated ? allLanes : 0); }
  void setPredicate(Register where, Mask value, Mask mask) {
    Mask &bits = *lanes<Mask>(where);
    bits = (bits & ~mask) | (value & mask);
  }
  uint32_t word(Register where, unsigned lane) { return lanes<uint32_t>(where)[lane]; }
  uint64_t get(Register where, unsigned lane) {
    return where.wide ? lanes<uint64_t>(where)[lane] : word(where, lane);
  }
  void set(Register where, unsigned lane, uint64_t bits) {
    if (where.wide)
      lanes<uint64_t>(where)[lane] = bits;
    else
      lanes<uint32_t>(where)[lane] = uint32_t(bits);
  }
  /// A 32-bit address wraps round within its width.
  uint64_t address(Register base, uint64_t offset, unsigned lane) {
    return base.wide ? get(base, lane) + offset : uint32_t(word(base, lane) + offset);
  }
  /// The value of an operand on which all the lanes of `mask` must agree.
  uint64_t uniform(Register where, Mask mask, const char *what);

  /// Whether all of `members` that have not exited are here. If not, the instruction must return Blocked.
  bool gather(Mask members, Mask mask);
  Step wait(const char *reason) { return waitingFor = reason, Step::Blocked; }

  uint32_t agent(Agent kind) const { return id * agentsPerWarp + kind; }
  Stamp now() const { return {agent(Threads), clock[agent(Threads)]}; }
  void tick() { clock.reach({agent(Threads), now().time + 1}); }
  /// Makes what the warp has done so far visible to whoever joins `target`.
  void release(Clock &target) { target.join(clock), tick(); }
  Access access(Access::Kind kind, const Instruction &instruction) const {
    return {kind, now(), instruction.line, id};
  }

  Cluster &cluster;
  Block &block;
  /// Its number in the block and in the cluster.
  const unsigned index, id;
  std::vector<Slot> slots;
  /// Each lane's local memory in turn, and a flag for each byte that has been written.
  std::vector<uint8_t> local, localWritten;

  uint32_t pc = 0;
  Mask active = 0, live = 0;
  std::vector<Path> parked;

  Clock clock;
  /// The clock at the last fence, which is all that a relaxed arrival releases.
  Clock fenced;
  ProductQueue products;
  BulkQueue bulk;
  AsyncCopyQueue copies;
  unsigned registerLimit = 0;

  const char *waitingFor = "";
  const MBarrier *awaited = nullptr;
  /// Whether it has arrived at the barrier that its current instruction names, and has been let go again.
  bool arrived = false, released = false;
  /// How many phases of the cluster's barrier it has arrived at, and waited for.
  uint32_t clusterArrivals = 0, clusterWaits = 0;
  /// Lets one wait on an mbarrier return false.
  bool timesOut = false;
  /// The cluster's count of events when the warp last found itself blocked.
  uint64_t blockedAt = 0;

private:
  bool choosePath(Mask &blocked);
  uint32_t special(Special which, unsigned axis, unsigned lane) const;
};

} // namespace nautilus::emulator

#include "Machine/Cluster.h"

namespace nautilus::emulator {
namespace {

/// How often every wait on an mbarrier may time out, with nothing else happening, before that is a deadlock.
constexpr unsigned mostIdleTimeouts = 8;
constexpr uint32_t mostBarrierCount = (1 << 20) - 1;

/// ptxas gives a kernel that uses setmaxnreg all the registers that its directives allow.
unsigned registersOf(const syntax::Bounds &bounds) {
  const uint64_t threads =
      std::max(syntax::volume(bounds.requiredThreads), syntax::volume(bounds.mostThreads));
  uint64_t registers = bounds.mostRegisters;
  if (!registers && threads && bounds.fewestBlocks)
    registers = limits::registers / ((threads + 127) / 128 * 128 * bounds.fewestBlocks) / 8 * 8;
  return std::min<uint64_t>((registers + 7) / 8 * 8, 256);
}

} // namespace

Cluster::Cluster(Device &device, const Kernel &kernel, const Launch &launch)
    : device(device), kernel(kernel), launch(launch), registersAtLaunch(registersOf(kernel.bounds)),
      shared(kernel.staticSharedBytes + launch.sharedBytes, syntax::volume(launch.cluster)),
      blocks(syntax::volume(launch.cluster)), executions(kernel.code.size()), interleaver(device.seed),
      formRecorded(kernel.code.size()) {
  const size_t warpsPerBlock = (syntax::volume(launch.block) + warpSize - 1) / warpSize;
  warps.reserve(blocks.size() * warpsPerBlock);
  for (Block &block : blocks) {
    block.rank = &block - blocks.data();
    for (unsigned index = 0; index < warpsPerBlock; ++index)
      warps.emplace_back(*this, block, index, warps.size());
    block.warps = std::span(warps).last(warpsPerBlock);
  }
}

void Cluster::recordForm(const Instruction &instruction) {
  if (auto seen = formRecorded[&instruction - kernel.code.data()]; !seen) {
    seen = true;
    device.forms.insert(instruction.form);
  }
}

void Cluster::runGrid() {
  Extent clusters;
  for (unsigned axis = 0; axis < 3; ++axis)
    clusters[axis] = launch.grid[axis] / launch.cluster[axis];
  device.memory.beginLaunch();
  try {
    for (uint64_t index = 0; index < syntax::volume(clusters); ++index) {
      start(coordinates(index, clusters));
      schedule();
      checkExit();
    }
  } catch (Fault &fault) {
    const uint32_t line = culpritLine ? culpritLine : kernel.code[culprit->pc].line;
    const Extent &block = culprit->block.position;
    fault.message =
        format("PTX line %u: %s\n%s\n  in warp %u of block (%u, %u, %u) of kernel %.80s, with seed %lu", line,
               fault.message.c_str(), kernel.quote(line).c_str(), culprit->index, block[0], block[1],
               block[2], kernel.name.c_str(), device.seed);
    throw;
  }
  device.lineCounts.resize(std::max<size_t>(device.lineCounts.size(), kernel.code.back().line));
  for (size_t pc = 0; pc < executions.size(); ++pc)
    device.lineCounts[kernel.code[pc].line - 1] += executions[pc];
}

void Cluster::start(const Extent &position) {
  device.memory.beginCluster();
  shared.reset();
  barriers.clear();
  completions.clear();
  unfencedMaps.clear();
  phase = 0;
  gathering.clear();
  for (Block &block : blocks) {
    block.position = coordinates(block.rank, launch.cluster);
    for (unsigned axis = 0; axis < 3; ++axis)
      block.position[axis] += position[axis] * launch.cluster[axis];
    block.liveWarps = block.warps.size();
    block.freeRegisters = {};
    block.visits.clear();
    block.exited.clear();
    for (NamedBarrier &barrier : block.barriers) {
      barrier.arrived = 0;
      barrier.clock.clear();
    }
  }
  for (Warp &warp : warps)
    warp.start();
  liveWarps = warps.size();
}

void Cluster::schedule() {
  int64_t instructions = 0;
  uint64_t eventsAtTimeout = 0;
  unsigned idleTimeouts = 0;
  while (liveWarps) {
    ++turns;
    for (size_t index = completions.size(); index--;)
      if (completions[index].due <= turns)
        complete(index);

    if (Warp *warp =
            interleaver.pick(warps, [&](const Warp &one) { return one.live && one.blockedAt != events; })) {
      culprit = warp;
      const uint64_t eventsBefore = events;
      const int64_t granted = interleaver.turnLength();
      int64_t budget = granted;
      if (!warp->run(budget))
        warp->blockedAt = eventsBefore;
      if ((instructions += granted - budget) > Interleaver::mostInstructions && warp->live)
        fail(Status::LaunchTimeout, "endless loop: the block is still running after 2^31 warp instructions");
    } else if (!completions.empty()) {
      complete(interleaver.random() % completions.size());
    } else {
      idleTimeouts = events == eventsAtTimeout ? idleTimeouts + 1 : 0;
      eventsAtTimeout = events;
      if (idleTimeouts > mostIdleTimeouts)
        reportDeadlock();
      for (Warp &waiting : warps)
        if (waiting.awaited) {
          waiting.timesOut = true;
          waiting.blockedAt = 0;
        }
    }
  }
}

void Cluster::reportDeadlock() {
  std::map<std::pair<uint32_t, std::string>, std::string> waits;
  culprit = nullptr;
  for (const Warp &warp : warps) {
    if (!warp.live)
      continue;
    std::string reason = warp.waitingFor;
    if (const MBarrier *barrier = warp.awaited)
      reason = format("for the mbarrier at byte %u, whose phase %u lacks %u of %u arrivals and %ld bytes",
                      shared.addressAt(barrier->place) - sharedBase, barrier->phase, barrier->pending,
                      barrier->expected, barrier->pendingBytes);
    std::string &names = waits[{kernel.code[warp.pc].line, reason}];
    names += format(names.empty() ? "%u" : ", %u", warp.id);
    culprit = culprit ? culprit : &warp;
  }
  std::string message = "deadlock";
  for (const auto &[wait, names] : waits)
    message +=
        format("\n  at PTX line %u, warp %s: waiting %s", wait.first, names.c_str(), wait.second.c_str());
  throw Fault{Status::LaunchTimeout, message};
}

void Cluster::retire(Warp &warp) {
  for (const BulkQueue::Store &store : warp.bulk.pending)
    if (!store.read)
      violate("exit with a store pending: no cp.async.bulk.wait_group of its thread covers the bulk store at "
              "PTX line %u",
              store.line);
  if (warp.products.latest > warp.products.complete)
    violate("exit with a product pending: no wgmma.wait_group covers the wgmma at PTX line %u",
            warp.products.latestLine);
  if (blocks.size() > 1)
    warp.block.exited.join(warp.clock);
  --liveWarps;
  --warp.block.liveWarps;
  for (NamedBarrier &barrier : warp.block.barriers)
    if (barrier.arrived)
      tryRelease(warp.block, barrier);
  tryReleaseCluster();
  signal();
}

void Cluster::checkExit() {
  for (const Block &block : blocks)
    for (const auto &[warp, access] : block.visits)
      if (!block.exited.covers(access.stamp)) {
        culprit = &warps[warp];
        culpritLine = access.line;
        violate("race with an exit: block %u of the cluster does not wait for this use of its shared memory",
                block.rank);
      }
  for (const auto &[place, barrier] : barriers)
    if (barrier.copyTime > barrier.seenTime) {
      culpritLine = barrier.copyLine;
      violate("exit with a load pending: no thread waited for this copy before its block ended");
    }
}

void Cluster::tryRelease(Block &block, NamedBarrier &barrier) {
  if (barrier.arrived < (barrier.expected ? barrier.expected : block.liveWarps))
    return;
  for (Warp *warp : barrier.waiting) {
    warp->clock.join(barrier.clock);
    warp->released = true;
  }
  barrier.arrived = 0;
  barrier.waiting.clear();
  barrier.clock.clear();
  signal();
}

void Cluster::tryReleaseCluster() {
  if (std::ranges::any_of(warps,
                          [&](const Warp &warp) { return warp.live && warp.clusterArrivals <= phase; }))
    return;
  ++phase;
  completed = gathering;
  signal();
}

uint32_t Cluster::locate(const Warp &warp, Space space, uint64_t address, unsigned bytes,
                         unsigned alignment) const {
  unsigned rank = warp.block.rank;
  if (const uint64_t top = address >> 24; top && top <= blocks.size()) {
    if (top - 1 != rank && space != Space::SharedCluster)
      fail(Status::IllegalAddress,
           "out of bounds: this instruction cannot reach the shared memory of another block");
    rank = top - 1;
    address &= 0xffffff;
    if (!blocks[rank].liveWarps)
      fail(Status::IllegalAddress, "block %u of the cluster has exited, and its shared memory is gone", rank);
  }
  return shared.locate(rank, address, bytes, alignment);
}

void Cluster::initialise(uint32_t place, uint32_t count) {
  if (count < 1 || count > mostBarrierCount)
    violate("an mbarrier's count is %u, and must be 1 to 2^20 - 1", count);
  auto [found, isNew] = barriers.try_emplace(place);
  MBarrier &barrier = found->second;
  if (barrier.copyTime > barrier.seenTime)
    violate("this mbarrier is initialised again, but no thread waited for the copy at PTX line %u",
            barrier.copyLine);
  const uint32_t agent = isNew ? warps.size() * agentsPerWarp + barriers.size() - 1 : barrier.agent;
  barrier = {.place = place,
             .agent = agent,
             .valid = true,
             .expected = count,
             .pending = count,
             .time = barrier.time};
}

MBarrier &Cluster::barrierAt(uint32_t place, const Warp &user) {
  shared.requireBarrier(place, user.clock);
  MBarrier &barrier = barriers[place];
  if (!barrier.valid)
    violate("the mbarrier at byte %u of shared memory has been invalidated",
            shared.addressAt(place) - sharedBase);
  return barrier;
}

void Cluster::arrive(MBarrier &barrier, uint32_t count) {
  if (count < 1 || count > barrier.pending)
    violate("%u arrivals at an mbarrier whose phase lacks only %u", count, barrier.pending);
  barrier.pending -= count;
  tryCompletePhase(barrier);
}

void Cluster::expectBytes(MBarrier &barrier, int64_t bytes) {
  barrier.pendingBytes += bytes;
  if (std::abs(barrier.pendingBytes) > mostBarrierCount)
    violate("an mbarrier has %ld bytes pending, and can count only 2^20 - 1", barrier.pendingBytes);
}

void Cluster::tryCompletePhase(MBarrier &barrier) {
  if (barrier.pending || barrier.pendingBytes)
    return;
  if (barrier.copiesInFlight)
    violate("an mbarrier's phase completes while the copy at PTX line %u is in flight: expect_tx was too "
            "small or too late",
            barrier.copyLine);
  barrier.gathering.reach({barrier.agent, barrier.time++});
  barrier.completed = barrier.gathering;
  barrier.pending = barrier.expected;
  ++barrier.phase;
  signal();
}

void Cluster::completeLater(MBarrier &barrier, uint32_t bytes, Warp &issuer, const Instruction &instruction) {
  ++barrier.copiesInFlight;
  barrier.copyTime = barrier.time;
  barrier.copyLine = instruction.line;
  // Half of all copies land only when no warp can go on without them.
  const uint64_t due = interleaver.random() % 2 ? ~0ull : turns + 1 + interleaver.random() % 64;
  completions.push_back({&barrier, bytes, instruction.line, &issuer, due});
}

void Cluster::complete(size_t index) {
  const Completion copy = completions[index];
  completions[index] = completions.back();
  completions.pop_back();
  culprit = copy.issuer;
  culpritLine = copy.line;
  MBarrier &barrier = *copy.barrier;
  // Hardware reports a copy's bytes in pieces, so the count passes through zero before the last arrives.
  if (!barrier.pending && barrier.pendingBytes < copy.bytes)
    violate("this copy brings %u bytes, but its mbarrier expects only %ld more: expect_tx was too small",
            copy.bytes, barrier.pendingBytes);
  --barrier.copiesInFlight;
  expectBytes(barrier, -int64_t(copy.bytes));
  tryCompletePhase(barrier);
  culpritLine = 0;
}

} // namespace nautilus::emulator

#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {

Wave::Wave(Workgroup &group, unsigned index) : group(group), index(index), slots(group.kernel.slots) {
  for (auto [slot, value] : group.kernel.constants)
    std::ranges::fill(slots[slot].lanes, value);
  for (size_t position = 0; position < group.launch.arguments.size(); ++position)
    std::ranges::fill(slots[group.kernel.parameters[position].slots[0]].lanes,
                      group.launch.arguments[position]);
}

void Wave::start() {
  const uint64_t threads = syntax::volume(group.launch.block) - uint64_t(index) * waveSize;
  active = threads < waveSize ? (1ull << threads) - 1 : allLanes;
  block = step = 0;
  clock.clear();
  clock.reach({index, 1});
  drained = {index, 0};
}

int64_t Wave::run(int64_t budget) {
  int64_t begun = 0;
  while (active && !atBarrier && budget-- > 0) {
    const Block &current = group.kernel.blocks[block];
    if (!step) {
      ++group.executions[block];
      begun += int64_t(current.lines.size());
    }
    if (step == current.steps.size()) {
      line = current.lines.back();
      leave(current);
      continue;
    }
    const Step &next = current.steps[step++];
    line = next.line;
    next.action(*this);
  }
  return begun;
}

void Wave::leave(const Block &finished) {
  Mask rest = active;
  for (const Edge &edge : finished.edges) {
    active = rest;
    if (&edge != &finished.edges.back()) {
      const uint64_t *condition = (*this)[finished.condition];
      for (unsigned lane = 0; lane < waveSize; ++lane)
        active &= ~(Mask(condition[lane] != edge.when) << lane);
    }
    if (!active)
      continue;
    rest &= ~active;
    for (auto [slot, source] : edge.copies)
      assign(slot, [from = (*this)[source]](unsigned lane) { return from[lane]; });
    if (auto same = std::ranges::find(parked, edge.rank, &Path::rank); same != parked.end())
      same->lanes |= active;
    else
      parked.push_back({edge.rank, edge.target, active});
  }
  active = step = 0;
  if (auto first = std::ranges::min_element(parked, {}, &Path::rank); first != parked.end()) {
    block = first->block;
    active = first->lanes;
    parked.erase(first);
  }
}

Workgroup::Workgroup(Device &device, const Kernel &kernel, const Launch &launch)
    : device(device), kernel(kernel), launch(launch),
      lds(kernel.staticLdsBytes + launch.ldsBytes, 1, {"wave", "IR line"}), executions(kernel.blocks.size()),
      interleaver(device.seed) {
  const unsigned count = (syntax::volume(launch.block) + waveSize - 1) / waveSize;
  waves.reserve(count);
  for (unsigned index = 0; index < count; ++index)
    waves.emplace_back(*this, index);
}

void Workgroup::runGrid() {
  device.memory.beginLaunch();
  try {
    for (uint64_t index = 0; index < syntax::volume(launch.grid); ++index) {
      position = coordinates(index, launch.grid);
      device.memory.beginCluster();
      lds.reset();
      for (Wave &wave : waves)
        wave.start();
      schedule();
    }
  } catch (Fault &fault) {
    fault.message =
        format("IR line %u: %s\n%s\n  in wave %u of workgroup (%u, %u, %u) of kernel %.80s, with seed %lu",
               culprit->line, fault.message.c_str(), quoteLine(kernel.text, culprit->line).c_str(),
               culprit->index, position[0], position[1], position[2], kernel.name.c_str(), device.seed);
    throw;
  }
  for (size_t block = 0; block < executions.size(); ++block)
    for (uint32_t line : kernel.blocks[block].lines) {
      device.lineCounts.resize(std::max<size_t>(device.lineCounts.size(), line));
      device.lineCounts[line - 1] += executions[block];
    }
}

void Workgroup::schedule() {
  int64_t instructions = 0;
  do {
    while (Wave *wave =
               interleaver.pick(waves, [](const Wave &one) { return one.active && !one.atBarrier; })) {
      culprit = wave;
      if ((instructions += wave->run(interleaver.turnLength())) > Interleaver::mostInstructions)
        fail(Status::LaunchTimeout,
             "endless loop: the workgroup is still running after 2^31 wave instructions");
    }
  } while (releaseBarrier());
}

/// The hardware counts arrivals, whichever s.barrier they come from, and leaves out waves that have ended.
bool Workgroup::releaseBarrier() {
  bool released = false;
  for (Wave &wave : waves) {
    released |= wave.atBarrier;
    wave.atBarrier = false;
    for (const Wave &other : waves)
      wave.clock.reach(other.drained);
  }
  return released;
}

} // namespace nautilus::emulator::amd

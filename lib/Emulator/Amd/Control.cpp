// Barriers, waits, hints to the scheduler, and a thread's place in the grid.
#include "Amd/Workgroup.h"

namespace nautilus::emulator::amd {
namespace {

constexpr std::string_view hints[] = {"amdgcn.sched.barrier",
                                      "amdgcn.sched.group.barrier",
                                      "amdgcn.iglp.opt",
                                      "amdgcn.s.setprio",
                                      "amdgcn.s.sleep",
                                      "amdgcn.s.nop",
                                      "amdgcn.wave.barrier",
                                      "experimental.noalias.scope.decl",
                                      "fence"};
/// The field of s_waitcnt that says how many LDS accesses may still be in flight.
constexpr uint64_t ldsCount = 0xf00;

void arrive(Wave &wave) {
  for (const Wave::Path &path : wave.parked)
    if (const Block &block = wave.group.kernel.blocks[path.block];
        !block.steps.empty() || !block.edges.empty())
      violate("divergent barrier: a wave arrives as a whole, but lanes 0x%016lx are on another path",
              path.lanes);
  wave.atBarrier = true;
}

} // namespace

Action bindControl(const Operation &operation) {
  const std::string &name = operation.name;
  const uint32_t result = operation.result.slots.empty() ? 0 : operation.result.slots[0];
  if (name == "amdgcn.s.barrier")
    return arrive;
  if (name == "release" || (name == "amdgcn.s.waitcnt" && !(*operation.operands[0].known & ldsCount)))
    return &Wave::drain;
  if (name == "amdgcn.s.waitcnt" || std::ranges::count(hints, name))
    return [](Wave &) {};
  if (name == "unreachable" || name == "trap")
    return [](Wave &) { violate("this must never be reached"); };
  if (name == "assume")
    return [condition = operation.operands[0].slots[0]](Wave &wave) {
      forEachLane(wave.active, [&](unsigned lane) {
        if (!wave[condition][lane])
          violate("what is assumed here is false in lane %u", lane);
      });
    };
  const unsigned axis = name.back() - 'x';
  if (name.starts_with("amdgcn.workitem.id."))
    return [=](Wave &wave) {
      wave.assign(result, [&](unsigned lane) {
        return coordinates(wave.index * waveSize + lane, wave.group.launch.block)[axis];
      });
    };
  if (name.starts_with("amdgcn.workgroup.id."))
    return [=](Wave &wave) { wave.assign(result, [&](unsigned) { return wave.group.position[axis]; }); };
  return {};
}

} // namespace nautilus::emulator::amd

// Branches, exits, hints that change nothing, and setmaxnreg.
#include "Instructions/Lanewise.h"

namespace nautilus::emulator {

Step branch(Warp &warp, const Instruction &in, Mask mask) {
  if (mask == warp.active) {
    warp.pc = uint32_t(in.offset);
    return Step::Jumped;
  }
  if (in.flags)
    violate("the lanes of a warp disagree at a bra.uni");
  warp.parked.push_back({uint32_t(in.offset), mask});
  warp.active &= ~mask;
  return Step::Next;
}

Step leave(Warp &warp, const Instruction &, Mask mask) {
  warp.live &= ~mask;
  warp.active &= ~mask;
  if (!warp.live)
    warp.cluster.retire(warp);
  if (warp.active)
    ++warp.pc;
  return Step::Jumped;
}

namespace {

Step trap(Warp &, const Instruction &, Mask) { violate("the kernel executed a trap"); }

Step setRegisterLimit(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  Cluster &cluster = warp.cluster;
  const bool increases = in.mode;
  const unsigned wanted = unsigned(in.offset);
  if (!cluster.registersAtLaunch)
    violate("ptxas ignores setmaxnreg unless the kernel has .maxnreg, or .minnctapersm with .reqntid or "
            ".maxntid");
  if (increases ? wanted < warp.registerLimit : wanted > warp.registerLimit)
    violate("setmaxnreg.%s to %u registers, but the warp has %u", increases ? "inc" : "dec", wanted,
            warp.registerLimit);
  unsigned &pool = warp.block.freeRegisters[warp.index % 4];
  if (wanted > warp.registerLimit + pool)
    return warp.wait("in setmaxnreg, for registers that the pool cannot grant");
  pool = pool + warp.registerLimit - wanted;
  warp.registerLimit = wanted;
  cluster.signal();
  return Step::Next;
}

} // namespace

Handler decodeControl(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "bra") {
    in.flags = decoder.take("uni");
    in.offset = decoder.label();
    return branch;
  }
  if (opcode == "ret" || opcode == "exit")
    return decoder.take("uni"), leave;
  if (opcode == "trap")
    return trap;
  if (opcode == "pmevent" || opcode == "nanosleep") {
    (void)(decoder.take("mask") || decoder.take("u32"));
    return decoder.source(Type::U32), doNothing;
  }
  if (opcode == "griddepcontrol") // Launches never overlap here.
    return decoder.requireOneOf({"launch_dependents", "wait"}), doNothing;
  if (opcode == "prefetch") {
    decoder.takeSpace();
    decoder.requireOneOf({"tensormap", "L1", "L2", "L2::evict_last", "L2::evict_normal"});
    return decoder.address(in.offset), doNothing;
  }
  if (opcode != "setmaxnreg")
    return nullptr;
  in.mode = decoder.requireOneOf({"dec", "inc"});
  for (const char *modifier : {"sync", "aligned", "u32"})
    decoder.require(modifier);
  in.offset = decoder.immediate();
  if (in.offset < 24 || in.offset > 256 || in.offset % 8)
    decoder.refuse("the count must be a multiple of 8 from 24 to 256");
  decoder.kernel.usesWarpGroups = true;
  return setRegisterLimit;
}

} // namespace nautilus::emulator

// Named barriers, the cluster's barrier, and fences.
#include "Instructions/Lanewise.h"

namespace nautilus::emulator {
namespace {

Step namedBarrier(Warp &warp, const Instruction &in, Mask mask) {
  const bool waits = in.mode == 0, counted = in.flags;
  if (!warp.arrived) {
    if (!warp.gather(allLanes, mask))
      return Step::Blocked;
    warp.cluster.recordForm(in);
    const uint64_t number = warp.uniform(in.a, mask, "a barrier's number");
    const uint64_t threads = counted ? warp.uniform(in.b, mask, "a barrier's thread count") : 0;
    if (number >= limits::namedBarriers)
      fail(Status::IllegalInstruction, "there is no barrier %lu; they are numbered 0 to 15", number);
    if (counted && (!threads || threads % warpSize || threads / warpSize > warp.block.warps.size()))
      violate("a barrier's thread count is %lu, and must be a number of whole warps that the block has",
              threads);
    NamedBarrier &barrier = warp.block.barriers[number];
    auto warpsOf = [&](size_t expected) { return expected ? expected : warp.block.warps.size(); };
    if (barrier.arrived && warpsOf(barrier.expected) != warpsOf(threads / warpSize))
      violate("barrier %lu is given %zu threads here, while other warps have given it %zu", number,
              warpsOf(threads / warpSize) * warpSize, warpsOf(barrier.expected) * warpSize);
    barrier.expected = threads / warpSize;
    ++barrier.arrived;
    warp.release(barrier.clock);
    if (waits)
      barrier.waiting.push_back(&warp);
    warp.cluster.tryRelease(warp.block, barrier);
    if (!waits)
      return Step::Next;
    warp.arrived = true;
  }
  if (!warp.released)
    return warp.wait("at a named barrier");
  warp.arrived = warp.released = false;
  return Step::Next;
}

Step arriveInCluster(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  warp.cluster.recordForm(in);
  if (warp.clusterArrivals++ != warp.clusterWaits)
    violate("a second barrier.cluster.arrive, with no wait after the first");
  if (const bool relaxed = in.flags; relaxed)
    warp.cluster.gathering.join(warp.fenced);
  else
    warp.release(warp.cluster.gathering);
  warp.cluster.tryReleaseCluster();
  return Step::Next;
}

Step waitInCluster(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  if (warp.cluster.phase <= warp.clusterWaits)
    return warp.wait("at the cluster's barrier");
  warp.cluster.recordForm(in);
  ++warp.clusterWaits;
  warp.clock.join(warp.cluster.completed);
  return Step::Next;
}

Step fenceThreads(Warp &warp, const Instruction &in, Mask) {
  warp.cluster.recordForm(in);
  warp.release(warp.fenced);
  return Step::Next;
}

/// Covers every store that is ordered before it, whichever warp made it.
Step fenceAsyncProxy(Warp &warp, const Instruction &in, Mask) {
  warp.cluster.recordForm(in);
  for (const Warp &other : warp.cluster.warps)
    warp.clock.reach({other.agent(FencedThreads), warp.clock[other.agent(Threads)]});
  warp.tick();
  return Step::Next;
}

Step acquireTensorMap(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask})
    warp.cluster.unfencedMaps.erase(warp.address(in.a, in.offset, lane));
  return Step::Next;
}

Handler decodeFence(Decoder &decoder, Instruction &in) {
  decoder.takeOrdering();
  if (!decoder.take("proxy")) {
    decoder.take("gl");
    in.form = decoder.take("mbarrier_init") ? "fence.mbarrier_init" : "fence";
    return fenceThreads;
  }
  if (decoder.requireOneOf({"async", "tensormap::generic"}) == 0) {
    in.form = "fence.proxy.async";
    // The emulator orders both spaces at once, so a fence for global memory alone must not pass for more.
    if (decoder.takeSpace() == Space::Global)
      decoder.refuse("the emulator knows fence.proxy.async only for shared memory, or for all spaces");
    return fenceAsyncProxy;
  }
  if (!decoder.hasOperand())
    return doNothing;
  in.a = decoder.address(in.offset);
  decoder.immediate();
  return acquireTensorMap;
}

} // namespace

Handler decodeBarrier(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "fence" || opcode == "membar")
    return decodeFence(decoder, in);
  if (opcode != "bar" && opcode != "barrier")
    return nullptr;
  decoder.take("aligned");
  if (decoder.take("cluster")) {
    in.flags = decoder.takeOrdering();
    const bool waits = decoder.requireOneOf({"arrive", "wait"});
    in.form = waits ? "barrier.cluster.wait" : "barrier.cluster.arrive";
    return waits ? waitInCluster : arriveInCluster;
  }
  decoder.take("cta");
  in.mode = decoder.requireOneOf({"sync", "arrive"});
  in.a = decoder.source(Type::U32);
  if ((in.flags = in.mode || decoder.hasOperand()))
    in.b = decoder.source(Type::U32);
  in.form = in.mode ? "bar.arrive" : in.flags ? "bar.sync with a count" : "bar.sync";
  return namedBarrier;
}

} // namespace nautilus::emulator

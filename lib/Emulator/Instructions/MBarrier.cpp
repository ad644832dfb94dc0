// The mbarrier instructions. The barrier's own rules are in Cluster.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"

#include <utility>

namespace nautilus::emulator {
namespace {

enum Flag : uint32_t { Relaxed = 1, ByParity = 2 };

uint32_t placeOf(Warp &warp, const Instruction &in, unsigned lane) {
  return locateShared(warp, in.space, warp.address(in.a, in.offset, lane), 8, 8);
}

MBarrier &barrierOf(Warp &warp, const Instruction &in, unsigned lane) {
  return warp.cluster.barrierAt(placeOf(warp, in, lane), warp);
}

Step initialise(Warp &warp, const Instruction &in, Mask mask) {
  Cluster &cluster = warp.cluster;
  cluster.recordForm(in);
  cluster.shared.begin(warp.access(Access::BarrierInit, in), warp.clock);
  for (unsigned lane : Lanes{mask}) {
    const uint64_t opaque = 0;
    cluster.shared.write(placeOf(warp, in, lane), 8, &opaque);
    cluster.initialise(placeOf(warp, in, lane), warp.word(in.b, lane));
  }
  return Step::Next;
}

Step invalidate(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  for (unsigned lane : Lanes{mask})
    barrierOf(warp, in, lane).valid = false;
  return Step::Next;
}

Step expect(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  for (unsigned lane : Lanes{mask})
    warp.cluster.expectBytes(barrierOf(warp, in, lane), warp.word(in.c, lane));
  return Step::Next;
}

/// `b` arrivals, after expecting `c` more bytes. The state that it returns is the phase's number.
Step arrive(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  for (unsigned lane : Lanes{mask}) {
    MBarrier &barrier = barrierOf(warp, in, lane);
    const uint32_t phase = barrier.phase;
    barrier.gathering.join(in.flags & Relaxed ? warp.fenced : warp.clock);
    if (!(in.flags & Relaxed))
      warp.cluster.visit(warp, barrier.place, warp.access(Access::Atomic, in));
    warp.cluster.expectBytes(barrier, warp.word(in.c, lane));
    warp.cluster.arrive(barrier, warp.word(in.b, lane));
    warp.set(in.d, lane, phase);
  }
  warp.tick();
  return Step::Next;
}

/// A wait that is not yet satisfied returns false half the time, and otherwise blocks until it is satisfied
/// or nothing else can run. So neither a spin loop nor a single look can rely on the answer.
Step wait(Warp &warp, const Instruction &in, Mask mask) {
  Cluster &cluster = warp.cluster;
  cluster.recordForm(in);
  const unsigned first = *Lanes{mask};
  for (unsigned lane : Lanes{mask}) {
    if (lane != first && warp.get(in.a, lane) == warp.get(in.a, first) &&
        warp.get(in.b, lane) == warp.get(in.b, first))
      continue;
    MBarrier &barrier = barrierOf(warp, in, lane);
    // Only the low bit counts: Triton passes -1 for a parity of 1.
    if ((barrier.phase ^ warp.get(in.b, lane)) & 1) {
      barrier.seenTime = barrier.time - 1;
      if (!(in.flags & Relaxed))
        warp.clock.join(barrier.completed);
      continue;
    }
    if (std::exchange(warp.timesOut, false) || cluster.interleaver.random() % 2) {
      warp.setPredicate(in.d, 0, mask);
      return Step::Next;
    }
    warp.awaited = &barrier;
    return Step::Blocked;
  }
  warp.timesOut = false;
  warp.setPredicate(in.d, allLanes, mask);
  return Step::Next;
}

} // namespace

Handler decodeMBarrier(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "mbarrier")
    return nullptr;
  decoder.require("b64");
  in.flags = decoder.takeOrdering() ? Relaxed : 0;
  in.space = decoder.takeSpace();
  if (const int kind = decoder.takeOneOf({"try_wait", "test_wait"}); kind >= 0) {
    in.flags |= decoder.take("parity") ? ByParity : 0;
    in.form = format("mbarrier.%s_wait%s", kind ? "test" : "try", in.flags & ByParity ? ".parity" : "");
    in.d = decoder.result(Type::Pred);
    in.a = decoder.address(in.offset);
    in.b = decoder.source(in.flags & ByParity ? Type::U32 : Type::B64);
    if (kind == 0 && decoder.hasOperand())
      decoder.source(Type::U32); // How long to wait.
    return wait;
  }
  if (decoder.take("arrive")) {
    const bool expects = decoder.take("expect_tx");
    in.form = format("mbarrier.arrive%s%s", expects ? ".expect_tx" : "",
                     in.space == Space::SharedCluster ? " in the cluster" : "");
    in.d = decoder.result(Type::B64);
    in.a = decoder.address(in.offset);
    in.c = expects ? decoder.source(Type::U32) : decoder.constant(0, Type::U32);
    in.b = !expects && decoder.hasOperand() ? decoder.source(Type::U32) : decoder.constant(1, Type::U32);
    return arrive;
  }
  const int kind = decoder.requireOneOf({"init", "expect_tx", "inval"});
  in.form = std::array{"mbarrier.init", "mbarrier.expect_tx", "mbarrier.inval"}[kind];
  in.a = decoder.address(in.offset);
  if (kind < 2)
    in.b = in.c = decoder.source(Type::U32);
  return std::array{initialise, expect, invalidate}[kind];
}

} // namespace nautilus::emulator

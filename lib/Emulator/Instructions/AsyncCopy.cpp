// cp.async. The data moves at once, but belongs to the copy until a wait covers it.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"

namespace nautilus::emulator {
namespace {

/// `mode` bytes to [a], of which `c` come from [b] and the rest are zero. With `flags`, `c` says "take none".
Step copy(Warp &warp, const Instruction &in, Mask mask) {
  Cluster &cluster = warp.cluster;
  cluster.recordForm(in);
  const Access access{Access::AsyncCopy, {warp.agent(AsyncCopies), ++warp.copies.issued}, in.line, warp.id};
  cluster.shared.begin(access, warp.clock);
  uint32_t places[warpSize];
  for (unsigned lane : Lanes{mask}) {
    const uint32_t taken = !in.flags ? warp.word(in.c, lane) : warp.predicate(in.c) >> lane & 1 ? 0 : in.mode;
    if (taken > in.mode)
      violate("the source size is %u, more than the copy's %u bytes", taken, in.mode);
    uint8_t data[chunkBytes] = {};
    if (taken) {
      const uint64_t source = warp.address(in.b, warp.get(in.list[0], 0), lane);
      requireAligned(source, in.mode);
      std::memcpy(data, cluster.device.memory.read(source, taken, access, warp.clock), taken);
    }
    places[lane] = locateShared(warp, Space::Shared, warp.address(in.a, in.offset, lane), in.mode, in.mode);
    cluster.shared.write(places[lane], in.mode, data);
  }
  cluster.device.counters.bankConflicts += bankConflicts(places, mask, in.mode);
  return Step::Next;
}

Step commitGroup(Warp &warp, const Instruction &, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  warp.copies.groups.push_back(warp.copies.issued);
  return Step::Next;
}

Step waitForGroups(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  std::vector<uint32_t> &groups = warp.copies.groups;
  if (const bool commits = in.flags; commits)
    groups.push_back(warp.copies.issued);
  if (groups.size() > in.offset) {
    const auto end = groups.end() - ptrdiff_t(in.offset);
    warp.clock.reach({warp.agent(AsyncCopies), end[-1]});
    groups.erase(groups.begin(), end);
  }
  return Step::Next;
}

/// The barrier's phase cannot complete before the thread's copies have. With `.noinc` that counts as an
/// arrival.
Step arriveOnCompletion(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  for (unsigned lane : Lanes{mask}) {
    MBarrier &barrier =
        warp.cluster.barrierAt(locateShared(warp, in.space, warp.address(in.a, in.offset, lane), 8, 8), warp);
    barrier.gathering.reach({warp.agent(AsyncCopies), warp.copies.issued});
    if (in.flags)
      warp.cluster.arrive(barrier, 1);
  }
  return Step::Next;
}

} // namespace

Handler decodeAsyncCopy(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "cp" || !decoder.take("async"))
    return nullptr;
  if (decoder.take("commit_group"))
    return commitGroup;
  if ((in.flags = decoder.take("wait_all")))
    return waitForGroups;
  if (decoder.take("wait_group"))
    return in.offset = decoder.immediate(), waitForGroups;
  if (decoder.take("mbarrier")) {
    decoder.require("arrive");
    decoder.require("b64");
    in.flags = decoder.take("noinc");
    in.space = decoder.takeSpace();
    in.a = decoder.address(in.offset);
    in.form = in.flags ? "cp.async.mbarrier.arrive.noinc" : "cp.async.mbarrier.arrive";
    return arriveOnCompletion;
  }
  const bool onlyWhole = decoder.requireOneOf({"ca", "cg"});
  decoder.requireOneOf({"shared", "shared::cta"});
  decoder.require("global");
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  in.a = decoder.address(in.offset);
  in.b = decoder.address(in.list);
  const uint64_t bytes = decoder.immediate();
  if (bytes != 16 && (onlyWhole || (bytes != 4 && bytes != 8)))
    decoder.refuse("cp.async.cg copies 16 bytes, and cp.async.ca 4, 8 or 16");
  in.mode = uint32_t(bytes);
  in.form = format("cp.async of %u bytes", in.mode);
  const bool hasPolicy = decoder.take("L2::cache_hint");
  if (decoder.operandCount() > 3u + hasPolicy) {
    in.flags = decoder.atPredicate();
    in.c = decoder.source(in.flags ? Type::Pred : Type::U32);
  } else {
    in.c = decoder.constant(bytes, Type::U32);
  }
  if (hasPolicy)
    decoder.source(Type::B64);
  return copy;
}

} // namespace nautilus::emulator

// Instructions by which the lanes of a warp exchange values. The member mask is always operand `e`.
#include "Instructions/Lanewise.h"

namespace nautilus::emulator {
namespace {

bool gatherMembers(Warp &warp, const Instruction &in, Mask mask) {
  Mask members = 0;
  for (unsigned lane : Lanes{mask})
    members |= warp.word(in.e, lane);
  return warp.gather(members, mask);
}

Step shuffle(Warp &warp, const Instruction &in, Mask mask) {
  enum { Up, Down, Butterfly, Index };
  if (!gatherMembers(warp, in, mask))
    return Step::Blocked;
  uint32_t values[warpSize];
  Mask inRange = 0;
  for (unsigned lane : Lanes{mask}) {
    const int self = int(lane), b = warp.word(in.b, lane) & 31, control = int(warp.word(in.c, lane));
    const int segment = control >> 8 & 31, first = self & segment, last = first | (control & 31 & ~segment);
    int from = in.mode == Up          ? self - b
               : in.mode == Down      ? self + b
               : in.mode == Butterfly ? self ^ b
                                      : first | (b & ~segment);
    if (in.mode == Up ? from >= last : from <= last)
      inRange |= 1u << lane;
    else
      from = self;
    if (!(mask >> from & 1))
      violate("lane %u shuffles from lane %d, which takes no part", lane, from);
    values[lane] = warp.word(in.a, from);
  }
  commit(warp, in.d, values, mask);
  warp.setPredicate(in.p, inRange, mask);
  return Step::Next;
}

Step vote(Warp &warp, const Instruction &in, Mask mask) {
  enum { All, Any, Uniform, Ballot };
  if (!gatherMembers(warp, in, mask))
    return Step::Blocked;
  const Mask votes = warp.predicate(in.a);
  for (unsigned lane : Lanes{mask}) {
    const Mask members = warp.word(in.e, lane) & mask, ayes = votes & members;
    const bool carried = in.mode == Any ? ayes != 0 : ayes == members || (in.mode == Uniform && !ayes);
    if (in.mode == Ballot)
      warp.set(in.d, lane, ayes);
    else
      warp.setPredicate(in.d, carried ? allLanes : 0, 1u << lane);
  }
  return Step::Next;
}

Step elect(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherMembers(warp, in, mask))
    return Step::Blocked;
  const unsigned leader = *Lanes{mask};
  for (unsigned lane : Lanes{mask})
    warp.set(in.d, lane, leader);
  warp.setPredicate(in.p, 1u << leader, mask);
  return Step::Next;
}

Step reduce(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherMembers(warp, in, mask))
    return Step::Blocked;
  uint32_t values[warpSize];
  for (unsigned lane : Lanes{mask}) {
    auto value = [&](unsigned from) { return int64_t(extend(warp.word(in.a, from), 32, isSigned(in.type))); };
    int64_t total = value(lane);
    for (unsigned other : Lanes{warp.word(in.e, lane) & mask & ~(1u << lane)}) {
      const int64_t next = value(other);
      total = std::array{total + next, std::min(total, next), std::max(total, next),
                         total & next, total | next,          total ^ next}[in.mode];
    }
    values[lane] = uint32_t(total);
  }
  commit(warp, in.d, values, mask);
  return Step::Next;
}

Step readActiveMask(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask})
    warp.set(in.d, lane, mask);
  return Step::Next;
}

Step synchronise(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherMembers(warp, in, mask))
    return Step::Blocked;
  warp.tick();
  return Step::Next;
}

} // namespace

Handler decodeCollective(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  Handler handler = nullptr;
  if (opcode == "activemask")
    return in.d = decoder.result(decoder.takeType()), readActiveMask;
  if (opcode == "shfl") {
    in.mode = decoder.requireOneOf({"up", "down", "bfly", "idx"});
    decoder.require("b32");
    decoder.resultAndPredicate(in, Type::B32);
    for (Register *source : {&in.a, &in.b, &in.c})
      *source = decoder.source(Type::B32);
    handler = shuffle;
  } else if (opcode == "vote") {
    in.mode = decoder.requireOneOf({"all", "any", "uni", "ballot"});
    in.d = decoder.result(decoder.takeType());
    in.a = decoder.source(Type::Pred);
    handler = vote;
  } else if (opcode == "elect") {
    decoder.resultAndPredicate(in, Type::B32);
    handler = elect;
  } else if (opcode == "redux") {
    in.mode = decoder.requireOneOf({"add", "min", "max", "and", "or", "xor"});
    in.type = decoder.requireOneOf({"s32", "u32", "b32"}) ? Type::U32 : Type::S32;
    decodeOperands(decoder, in, in.type, 1);
    handler = reduce;
  } else if (opcode == "bar" && decoder.take("warp")) {
    handler = synchronise;
  } else {
    return nullptr;
  }
  decoder.require("sync");
  in.e = decoder.source(Type::B32);
  return handler;
}

} // namespace nautilus::emulator

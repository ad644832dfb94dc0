// Moves, packing, selection, and the conversion of addresses between state spaces.
#include "Instructions/Lanewise.h"

#include <functional>

namespace nautilus::emulator {
namespace {

Step movePredicate(Warp &warp, const Instruction &in, Mask mask) {
  warp.setPredicate(in.d, warp.predicate(in.a), mask);
  return Step::Next;
}

Step pack(Warp &warp, const Instruction &in, Mask mask) {
  const unsigned width = bitsOf(in.type) / in.list.size();
  for (unsigned lane : Lanes{mask}) {
    uint64_t bits = 0;
    for (size_t part = 0; part < in.list.size(); ++part)
      bits |= extend(warp.word(in.list[part], lane), width, false) << part * width;
    warp.set(in.d, lane, bits);
  }
  return Step::Next;
}

Step unpack(Warp &warp, const Instruction &in, Mask mask) {
  const unsigned width = bitsOf(in.type) / in.list.size();
  for (unsigned lane : Lanes{mask}) {
    const uint64_t bits = warp.get(in.a, lane);
    for (size_t part = 0; part < in.list.size(); ++part)
      warp.set(in.list[part], lane, extend(bits >> part * width, width, false));
  }
  return Step::Next;
}

template <typename T>
Step select(Warp &warp, const Instruction &in, Mask mask) {
  const T *a = warp.lanes<T>(in.a), *b = warp.lanes<T>(in.b);
  const Mask condition = warp.predicate(in.c);
  T values[warpSize];
#pragma clang loop unroll(full)
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    const T first = a[lane], second = b[lane];
    values[lane] = condition & 1u << lane ? first : second;
  }
  commit(warp, in.d, values, mask);
  return Step::Next;
}

/// `offset` is the start of the space's window, or its negation.
uint64_t shiftAddress(const Instruction &in, uint64_t address, uint64_t, uint64_t, uint64_t) {
  return address + in.offset;
}

Step mapToBlock(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask}) {
    const uint64_t address = warp.get(in.a, lane);
    const uint32_t rank = warp.word(in.b, lane);
    // A rank that the cluster lacks faults only where the address is used.
    warp.set(in.d, lane,
             address >> 32 << 32 | Cluster::remoteAddress(uint32_t(address), std::min(rank, 254u)));
  }
  return Step::Next;
}

Handler decodeMov(Decoder &decoder, Instruction &in) {
  auto partType = [&] {
    const size_t parts = decoder.peek().items.size();
    const std::optional<Type> type = parseType("b" + std::to_string(bitsOf(in.type) / parts));
    if (!type || (parts != 2 && parts != 4))
      decoder.refuse("a vector here has two or four parts of whole bytes");
    return *type;
  };
  auto atVector = [&] { return decoder.peek().items.size() > 1; };
  if (atVector()) {
    const Type part = partType();
    in.list = decoder.results(bitsOf(in.type) / bitsOf(part), part);
    in.a = decoder.source(in.type);
    return unpack;
  }
  in.d = decoder.results(1, in.type)[0];
  if (atVector()) {
    const Type part = partType();
    in.list = decoder.sources(bitsOf(in.type) / bitsOf(part), part);
    return pack;
  }
  in.a = decoder.sources(1, in.type)[0];
  in.renames = true;
  if (in.type == Type::Pred)
    return movePredicate;
  return in.d.wide ? lanewise<std::identity, uint64_t> : lanewise<std::identity, uint32_t>;
}

} // namespace

Handler decodeMove(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (opcode != "mov" && opcode != "selp" && opcode != "cvta" && opcode != "mapa")
    return nullptr;
  in.type = decoder.takeType();
  if (opcode == "mov")
    return decodeMov(decoder, in);
  decodeOperands(decoder, in, in.type, opcode == "selp" ? 2 : 1);
  if (opcode == "selp") {
    in.c = decoder.source(Type::Pred);
    return in.d.wide ? select<uint64_t> : select<uint32_t>;
  }
  const Space space = decoder.takeSpace();
  if (opcode == "mapa") {
    in.b = decoder.source(Type::U32);
    return mapToBlock;
  }
  const uint64_t window = space == Space::Global  ? 0
                          : space == Space::Local ? LocalWindow
                          : space == Space::Param ? ParameterWindow
                                                  : SharedWindow;
  in.offset = decoder.take("to") ? -(window << windowBits) : window << windowBits;
  return perLane<shiftAddress>;
}

} // namespace nautilus::emulator

// Handlers made from a function of one lane's operands. All 32 lanes are computed, in a loop that vectorises,
// so the function must be safe on the garbage of inactive lanes.
#pragma once

#include "Machine/Cluster.h"
#include "Multiversion.h"
#include "Ptx/Decoder.h"

#include <type_traits>

namespace nautilus::emulator {

/// How a register holds a T: anything narrower than a word takes a whole one.
template <typename T>
using Stored = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

template <typename T>
[[gnu::always_inline]] inline void commit(Warp &warp, Register where, const T *values, Mask mask) {
  T *target = warp.lanes<T>(where);
  if (mask == allLanes)
    std::memcpy(target, values, sizeof(T) * warpSize);
  else
    for (unsigned lane : Lanes{mask})
      target[lane] = values[lane];
}

/// d = Function(a), Function(a, b) or Function(a, b, c), by how many arguments it takes.
template <typename Function, typename D, typename A = D, typename B = A, typename C = D>
[[gnu::always_inline]] inline Step lanewise(Warp &warp, const Instruction &instruction, Mask mask) {
  const auto *a = warp.lanes<Stored<A>>(instruction.a);
  const auto *b = warp.lanes<Stored<B>>(instruction.b);
  const auto *c = warp.lanes<Stored<C>>(instruction.c);
  Stored<D> values[warpSize];
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    if constexpr (std::is_invocable_v<Function, A>)
      values[lane] = D(Function{}(A(a[lane])));
    else if constexpr (std::is_invocable_v<Function, A, B>)
      values[lane] = D(Function{}(A(a[lane]), B(b[lane])));
    else
      values[lane] = D(Function{}(A(a[lane]), B(b[lane]), C(c[lane])));
  }
  commit(warp, instruction.d, values, mask);
  return Step::Next;
}

/// The slow and general way: d = Function(instruction, a, b, c, e) on the bits of each active lane.
template <uint64_t (*Function)(const Instruction &, uint64_t, uint64_t, uint64_t, uint64_t)>
Step perLane(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask})
    warp.set(
        in.d, lane,
        Function(in, warp.get(in.a, lane), warp.get(in.b, lane), warp.get(in.c, lane), warp.get(in.e, lane)));
  return Step::Next;
}

/// Calls `make` with a value of the C++ type that matches an integer type.
template <typename Make>
Handler forInteger(Decoder &decoder, Type type, Make make) {
  switch (bitsOf(type)) {
  case 16:
    return isSigned(type) ? make(int16_t()) : make(uint16_t());
  case 32:
    return isSigned(type) ? make(int32_t()) : make(uint32_t());
  case 64:
    return isSigned(type) ? make(int64_t()) : make(uint64_t());
  default:
    decoder.refuse("expected a type of 16, 32 or 64 bits");
  }
}

/// Decodes `d, a`, `d, a, b` or `d, a, b, c`, all of one type.
inline void decodeOperands(Decoder &decoder, Instruction &instruction, Type type, unsigned sources) {
  instruction.d = decoder.result(type);
  instruction.a = decoder.source(type);
  if (sources > 1)
    instruction.b = decoder.source(type);
  if (sources > 2)
    instruction.c = decoder.source(type);
}

inline Step doNothing(Warp &, const Instruction &, Mask) { return Step::Next; }

} // namespace nautilus::emulator

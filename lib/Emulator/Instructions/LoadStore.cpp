// Loads, stores and atomics by threads, and the warp-wide ldmatrix and stmatrix.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"

namespace nautilus::emulator {
namespace {

/// The lanes of one instruction reaching memory, in whichever spaces their addresses lie.
class LaneAccess {
public:
  LaneAccess(Warp &warp, const Instruction &in, Access::Kind kind, unsigned bytes)
      : warp(warp), cluster(warp.cluster), in(in), access(warp.access(kind, in)), bytes(bytes) {
    if (isShared(in.space) || in.space == Space::Generic)
      cluster.shared.begin(access, warp.clock);
    if (kind == Access::Atomic && !isShared(in.space))
      cluster.device.memory.acquireEarlierClusters();
  }
  LaneAccess(const LaneAccess &) = delete;
  ~LaneAccess() {
    if (sharedLanes)
      cluster.device.counters.bankConflicts += bankConflicts(places, sharedLanes, bytes);
  }

  const uint8_t *read(unsigned lane) {
    uint64_t address = warp.address(in.a, in.offset, lane);
    const Space space = resolve(in.space, address);
    if (isShared(space))
      return cluster.shared.read(locate(space, address, lane), bytes, lane);
    requireAligned(address, bytes);
    if (space == Space::Global)
      return cluster.device.memory.read(address, bytes, access, warp.clock);
    if (space == Space::Param)
      return parameterAt(warp, address, bytes);
    const size_t at = locateLocal(address, lane);
    if (std::memchr(&warp.localWritten[at], 0, bytes))
      violate("read of local memory that was never written, at byte %lu", address);
    return &warp.local[at];
  }

  void write(unsigned lane, const uint8_t *data) {
    uint64_t address = warp.address(in.a, in.offset, lane);
    const Space space = resolve(in.space, address);
    if (isShared(space))
      return cluster.shared.write(locate(space, address, lane), bytes, data, lane);
    requireAligned(address, bytes);
    if (space == Space::Global)
      return cluster.device.memory.write(address, bytes, data, access, warp.clock);
    if (space == Space::Param)
      fail(Status::IllegalAddress, "a kernel cannot write its parameters");
    const size_t at = locateLocal(address, lane);
    std::memset(&warp.localWritten[at], 1, bytes);
    std::memcpy(&warp.local[at], data, bytes);
  }

private:
  uint32_t locate(Space space, uint64_t address, unsigned lane) {
    places[lane] = cluster.locate(warp, space, address, bytes, bytes);
    sharedLanes |= 1u << lane;
    cluster.visit(warp, places[lane], access);
    return places[lane];
  }

  size_t locateLocal(uint64_t address, unsigned lane) const {
    const uint32_t size = cluster.kernel.localBytes;
    if (address > size || address + bytes > size)
      fail(Status::IllegalAddress, "out of bounds: %u bytes at byte %ld of %u bytes of local memory", bytes,
           int64_t(address), size);
    return size_t(lane) * size + address;
  }

  Warp &warp;
  Cluster &cluster;
  const Instruction &in;
  const Access access;
  const unsigned bytes;
  uint32_t places[warpSize];
  Mask sharedLanes = 0;
};

template <typename T>
Step load(Warp &warp, const Instruction &in, Mask mask) {
  LaneAccess memory(warp, in, Access::Kind(in.mode), sizeof(T) * in.list.size());
  for (unsigned lane : Lanes{mask}) {
    const auto *values = reinterpret_cast<const T *>(memory.read(lane));
    for (Register target : in.list)
      warp.set(target, lane, uint64_t(*values++));
  }
  return Step::Next;
}

/// A parameter by name is the same for every lane.
template <typename T>
Step loadParameter(Warp &warp, const Instruction &in, Mask mask) {
  const auto *values =
      reinterpret_cast<const T *>(LaneAccess(warp, in, Access::Load, sizeof(T) * in.list.size()).read(0));
  for (Register target : in.list) {
    const auto bits = uint64_t(*values++);
    for (unsigned lane : Lanes{mask})
      warp.set(target, lane, bits);
  }
  return Step::Next;
}

template <typename T>
Step store(Warp &warp, const Instruction &in, Mask mask) {
  LaneAccess memory(warp, in, in.mode == Access::Atomic ? Access::Atomic : Access::Store,
                    sizeof(T) * in.list.size());
  for (unsigned lane : Lanes{mask}) {
    T values[chunkBytes / sizeof(T)], *next = values;
    for (Register source : in.list)
      *next++ = T(warp.get(source, lane));
    memory.write(lane, reinterpret_cast<const uint8_t *>(values));
  }
  return Step::Next;
}

enum AtomicOperation : uint32_t { Add, Minimum, Maximum, And, Or, Xor, Exchange, Increment, CompareAndSwap };

uint64_t update(const Instruction &in, uint64_t old, uint64_t b, uint64_t c) {
  if (isFloat(in.type)) {
    const Type element = elementOf(in.type);
    uint64_t sum = 0;
    for (unsigned shift = 0; shift < bitsOf(in.type); shift += bitsOf(element))
      sum |= encodeFloat(element, decodeFloat(element, old >> shift) + decodeFloat(element, b >> shift))
             << shift;
    return sum;
  }
  old = extend(old, bitsOf(in.type), isSigned(in.type));
  b = extend(b, bitsOf(in.type), isSigned(in.type));
  const bool less = isSigned(in.type) ? int64_t(old) < int64_t(b) : old < b;
  return std::array{old + b, less ? old : b,     less ? b : old,    old & b, old | b, old ^ b,
                    b,       less ? old + 1 : 0, old == b ? c : old}[in.mode];
}

Step atomic(Warp &warp, const Instruction &in, Mask mask) {
  LaneAccess memory(warp, in, Access::Atomic, bytesOf(in.type));
  for (unsigned lane : Lanes{mask}) {
    uint64_t old = 0;
    std::memcpy(&old, memory.read(lane), bytesOf(in.type));
    const uint64_t bits = update(in, old, warp.get(in.b, lane), warp.get(in.c, lane));
    memory.write(lane, reinterpret_cast<const uint8_t *>(&bits));
    warp.set(in.d, lane, old);
  }
  if (isFloat(in.type))
    warp.cluster.device.counters.scalarFlops += uint64_t(std::popcount(mask)) << isPair(in.type);
  return Step::Next;
}

/// Lane 8 m + r gives the address of row r of matrix m; lane l holds elements 2 (l mod 4) and the next of row
/// l / 4.
template <bool Stores>
Step moveMatrices(Warp &warp, const Instruction &in, Mask mask) {
  if (!warp.gather(allLanes, mask))
    return Step::Blocked;
  if (mask != allLanes)
    violate("this instruction needs all 32 lanes of its warp");
  Cluster &cluster = warp.cluster;
  cluster.recordForm(in);
  cluster.shared.begin(warp.access(Stores ? Access::Store : Access::Load, in), warp.clock);
  const bool transposes = in.flags;
  const unsigned rows = 8 * in.list.size();
  uint32_t places[warpSize];
  for (unsigned lane = 0; lane < rows; ++lane)
    places[lane] = locateShared(warp, in.space, warp.address(in.a, in.offset, lane), 16, 16);
  for (unsigned lane = 0; lane < rows; ++lane) {
    uint16_t *fragment = warp.lanes<uint16_t>(in.list[lane / 8]), row[8];
    auto element = [&](unsigned column) -> uint16_t & {
      return fragment[transposes ? column * 8 + lane % 8 : lane % 8 * 8 + column];
    };
    if (Stores) {
      for (unsigned column = 0; column < 8; ++column)
        row[column] = element(column);
      cluster.shared.write(places[lane], 16, row);
    } else {
      std::memcpy(row, cluster.shared.read(places[lane], 16), 16);
      for (unsigned column = 0; column < 8; ++column)
        element(column) = row[column];
    }
  }
  cluster.device.counters.bankConflicts += bankConflicts(places, allLanes >> (warpSize - rows), 16);
  return Step::Next;
}

Handler decodeMatrixMove(Decoder &decoder, Instruction &in, bool stores) {
  for (const char *modifier : {"sync", "aligned", "m8n8", "b16"})
    decoder.require(modifier);
  const unsigned count = 1u << decoder.requireOneOf({"x1", "x2", "x4"});
  in.flags = decoder.take("trans");
  in.space = decoder.takeSpace();
  in.form = format("%s.x%u%s", stores ? "stmatrix" : "ldmatrix", count, in.flags ? ".trans" : "");
  if (!stores)
    in.list = decoder.results(count, Type::B32);
  in.a = decoder.address(in.offset);
  if (stores)
    in.list = decoder.sources(count, Type::B32);
  return stores ? moveMatrices<true> : moveMatrices<false>;
}

Handler decodeAtomic(Decoder &decoder, Instruction &in, bool returns) {
  decoder.takeOrdering();
  decoder.take("noftz");
  in.space = decoder.takeSpace();
  in.mode = decoder.requireOneOf({"add", "min", "max", "and", "or", "xor", "exch", "inc", "cas"});
  in.type = decoder.takeType();
  if (bitsOf(in.type) < 16 || (isFloat(in.type) && in.mode != Add))
    decoder.refuse("the emulator does not know this atomic operation on this type");
  in.d = returns ? decoder.result(in.type) : decoder.result(syntax::Operand{.name = "_"}, in.type);
  in.a = decoder.address(in.offset);
  in.b = decoder.source(in.type);
  if (in.mode == CompareAndSwap)
    in.c = decoder.source(in.type);
  return atomic;
}

template <typename T>
Handler plainHandler(bool stores, bool namesParameter) {
  return stores ? store<T> : namesParameter ? loadParameter<T> : load<T>;
}

} // namespace

Handler decodeLoadStore(Decoder &decoder, Instruction &in) {
  const std::string_view opcode = decoder.opcode();
  if (opcode == "ldmatrix" || opcode == "stmatrix")
    return decodeMatrixMove(decoder, in, opcode == "stmatrix");
  if (opcode == "atom" || opcode == "red")
    return decodeAtomic(decoder, in, opcode == "atom");
  if (opcode != "ld" && opcode != "ldu" && opcode != "st")
    return nullptr;

  const bool stores = opcode == "st";
  in.mode =
      decoder.takeOneOf({"volatile", "relaxed", "acquire", "release"}) >= 0 ? Access::Atomic : Access::Load;
  decoder.takeOrdering();
  in.space = decoder.takeSpace();
  in.type = decoder.takeType();
  const unsigned count = 1u << (1 + decoder.takeOneOf({"v2", "v4"}));
  if (in.type == Type::Pred || count * bytesOf(in.type) > chunkBytes)
    decoder.refuse("an access has 1 to 16 bytes");
  const bool hasPolicy = decoder.take("L2::cache_hint");
  while (decoder.takeOneOf({"weak", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"}) >= 0 ||
         !decoder.takePrefixed("L1::").empty() || !decoder.takePrefixed("L2::").empty()) {
  }
  if (!stores)
    in.list = decoder.results(count, in.type, Decoder::OrWider);
  in.a = decoder.address(in.offset);
  if (stores)
    in.list = decoder.sources(count, in.type, Decoder::OrWider);
  if (hasPolicy)
    decoder.source(Type::B64);

  const bool named = in.space == Space::Param && decoder.isConstant(in.a);
  if (bitsOf(in.type) == 8)
    return isSigned(in.type) ? plainHandler<int8_t>(stores, named) : plainHandler<uint8_t>(stores, named);
  return forInteger(decoder, in.type, [&]<typename T>(T) { return plainHandler<T>(stores, named); });
}

} // namespace nautilus::emulator

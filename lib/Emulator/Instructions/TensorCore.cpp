// wgmma and mma.sync. A wgmma is computed at once, but owns its registers and its operands in shared memory
// until a wait covers it.
//
// Operands: `list` is the accumulator and `mode` is N. For wgmma, A is `otherList` or the descriptor `a`, B
// is the descriptor `b`, and `c` says whether to add. For mma, `otherList` holds A, B and C in turn.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"
#include "Instructions/MatrixDescriptor.h"
#include "Instructions/Product.h"

#include <cstdio>

namespace nautilus::emulator {
namespace {

constexpr unsigned warpsPerGroup = 4;
/// Every shape that the emulator knows has 32 bytes of K.
constexpr unsigned depthBytes = 32;
enum Flag : uint32_t { NegateA = 1, NegateB = 2, TransposeA = 4, TransposeB = 8 };

/// Widens packed elements to f32.
class Widener {
public:
  explicit Widener(Type type) : bytes(bytesOf(type)), table(bytes < 4 ? valueTable(type) : nullptr) {}

  /// Widens 16 bytes.
  void widen(const void *packed, float *target, size_t stride) const {
    if (bytes == 2)
      for (unsigned i = 0; i < chunkBytes / 2; ++i)
        target[i * stride] = table[static_cast<const uint16_t *>(packed)[i]];
    else if (bytes == 1)
      for (unsigned i = 0; i < chunkBytes; ++i)
        target[i * stride] = table[static_cast<const uint8_t *>(packed)[i]];
    else
      for (unsigned i = 0; i < chunkBytes / 4; ++i)
        target[i * stride] = float(decodeFloat(Type::TF32, static_cast<const uint32_t *>(packed)[i]));
  }

  const unsigned bytes;

private:
  const float *table;
};

/// Reads a register that holds 8 rows of 16 bytes of K, a word for each lane, into target[k * stride + row].
void readFragment(Warp &warp, Register where, const Widener &widener, float *target, size_t stride) {
  for (unsigned row = 0; row < 8; ++row)
    widener.widen(warp.lanes<uint32_t>(where) + 4 * row, target + row, stride);
}

void readRegistersOfA(Warp &warp, const Instruction &in, Product &product) {
  const Widener widener(product.aType);
  for (unsigned index = 0; index < 4; ++index)
    readFragment(warp, in.otherList[index], widener, &product.a[index / 2 * product.depth / 2][index % 2 * 8],
                 Product::rows);
}

/// Reads `count` of an operand's M or N positions from `first` on, into target[k * stride + position].
void readShared(Warp &warp, const MatrixDescriptor &descriptor, Type type, unsigned first, unsigned count,
                float *target, size_t stride) {
  SharedMemory &shared = warp.cluster.shared;
  const Widener widener(type);
  const unsigned perChunk = chunkBytes / widener.bytes, rank = warp.block.rank;
  auto chunk = [&](unsigned row, unsigned byte) {
    return shared.read(shared.locate(rank, descriptor.address(row, byte), chunkBytes, chunkBytes),
                       chunkBytes);
  };
  if (descriptor.transposed) {
    for (unsigned k = 0; k < depthBytes / widener.bytes; ++k)
      for (unsigned at = 0; at < count; at += perChunk)
        widener.widen(chunk(k, (first + at) * widener.bytes), target + k * stride + at, 1);
  } else {
    for (unsigned at = 0; at < count; ++at)
      for (unsigned half = 0; half < 2; ++half)
        widener.widen(chunk(first + at, half * chunkBytes), target + half * perChunk * stride + at, stride);
  }
}

void prepare(Warp &warp, const Instruction &in, Product &product) {
  product.columns = in.mode;
  product.aType = in.sourceType;
  product.bType = in.otherType;
  product.depth = depthBytes / bytesOf(in.sourceType);
  for (size_t index = 0; index < in.list.size(); ++index)
    product.d[index] = warp.lanes<float>(in.list[index]);
}

void multiply(Warp &warp, const Product &product) {
  Device &device = warp.cluster.device;
  device.counters.tensorCoreFlops += uint64_t(2) * Product::rows * product.columns * product.depth;
  if (device.hardwareRounding)
    accumulateAsHardware(product, device.model.adder);
  else
    accumulate(product);
}

bool gatherWarp(Warp &warp, Mask mask) {
  if (warp.live != allLanes)
    violate("a tensor-core instruction needs all 32 lanes of its warp");
  return warp.gather(allLanes, mask);
}

std::span<Warp> groupOf(Warp &warp) {
  const size_t first = warp.index / warpsPerGroup * warpsPerGroup;
  if (first + warpsPerGroup > warp.block.warps.size())
    violate("a wgmma instruction needs a whole warp group of 128 threads");
  return warp.block.warps.subspan(first, warpsPerGroup);
}

Step multiplyAsync(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherWarp(warp, mask))
    return Step::Blocked;
  Cluster &cluster = warp.cluster;
  for (Register where : in.list)
    warp.products.claim(where, true, in.line);
  for (Register where : in.otherList)
    warp.products.claim(where, false, in.line);
  cluster.shared.begin(
      {Access::Product, {groupOf(warp)[0].agent(Products), warp.products.latest}, in.line, warp.id},
      warp.clock);

  Product product;
  prepare(warp, in, product);
  auto readOperand = [&](bool isB, Type type, unsigned first, unsigned count, float *target, size_t stride) {
    const MatrixDescriptor descriptor(warp.uniform(isB ? in.b : in.a, mask, "a matrix descriptor"),
                                      in.flags & (isB ? TransposeB : TransposeA));
    readShared(warp, descriptor, type, first, count, target, stride);
    cluster.recordForm(in, descriptor.formKey() | uint64_t(isB) << 63, [&](std::set<std::string> &forms) {
      const unsigned extent = isB ? count : warpsPerGroup * Product::rows;
      descriptor.describe(format("wgmma %u-bit %s", bitsOf(type), isB ? "B" : "A"),
                          descriptor.transposed ? product.depth : extent,
                          descriptor.transposed ? extent * bytesOf(type) : depthBytes, forms);
    });
  };
  if (in.otherList.empty()) {
    readOperand(false, product.aType, warp.index % warpsPerGroup * Product::rows, Product::rows, product.a[0],
                Product::rows);
  } else {
    cluster.recordForm(in);
    readRegistersOfA(warp, in, product);
  }
  readOperand(true, product.bType, 0, product.columns, product.b[0], Product::mostColumns);

  if (bool(in.flags & NegateA) != bool(in.flags & NegateB))
    for (unsigned k = 0; k < product.depth; ++k)
      for (float &value : product.a[k])
        value = -value;
  const Mask adds = warp.predicate(in.c);
  if (adds && adds != allLanes)
    violate("a wgmma's scale-d differs between the lanes of a warp");
  if (!adds)
    for (size_t index = 0; index < in.list.size(); ++index)
      std::fill_n(product.d[index], warpSize, 0.0f);
  multiply(warp, product);
  return Step::Next;
}

Step fence(Warp &warp, const Instruction &, Mask mask) {
  if (!gatherWarp(warp, mask))
    return Step::Blocked;
  ++warp.products.fences;
  return Step::Next;
}

Step commitGroup(Warp &warp, const Instruction &, Mask mask) {
  if (!gatherWarp(warp, mask))
    return Step::Blocked;
  ++warp.products.committed;
  warp.cluster.signal();
  return Step::Next;
}

/// A product is the work of all four warps, so one warp's wait covers the reads of the others. CUTLASS relies
/// on this when one thread releases a slot for its warp group.
Step waitForGroups(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherWarp(warp, mask))
    return Step::Blocked;
  ProductQueue &queue = warp.products;
  if (queue.committed <= queue.complete + in.offset)
    return Step::Next;
  const uint32_t group = queue.committed - uint32_t(in.offset);
  for (const Warp &other : groupOf(warp))
    if (other.products.committed < group)
      return warp.wait("for the rest of its warp group to commit the same wgmma");
  queue.complete = group;
  warp.clock.reach({groupOf(warp)[0].agent(Products), group});
  return Step::Next;
}

Step multiplySync(Warp &warp, const Instruction &in, Mask mask) {
  if (!gatherWarp(warp, mask))
    return Step::Blocked;
  warp.cluster.recordForm(in);
  Product product;
  prepare(warp, in, product);
  readRegistersOfA(warp, in, product);
  for (unsigned half = 0; half < 2; ++half)
    readFragment(warp, in.otherList[4 + half], Widener(product.bType), product.b[half * product.depth / 2],
                 Product::mostColumns);
  float addends[4][warpSize];
  for (unsigned index = 0; index < 4; ++index)
    std::memcpy(addends[index], warp.lanes<float>(in.otherList[6 + index]), sizeof addends[0]);
  for (unsigned index = 0; index < 4; ++index)
    std::memcpy(product.d[index], addends[index], sizeof addends[0]);
  multiply(warp, product);
  return Step::Next;
}

void decodeShapeAndTypes(Decoder &decoder, Instruction &in, unsigned rows) {
  unsigned columns = 0, depth = 0;
  const std::string shape(decoder.takePrefixed(format("m%un", rows)));
  std::sscanf(shape.c_str(), "m%*2un%3uk%3u", &columns, &depth);
  in.mode = columns;
  in.type = decoder.takeType();
  in.sourceType = decoder.takeType();
  in.otherType = decoder.takeType();
  auto isOperand = [](Type type) { return type >= Type::E4M3 && type <= Type::TF32; };
  if (in.type != Type::F32 || !isOperand(in.sourceType) || !isOperand(in.otherType))
    decoder.refuse("the emulator knows products of f16, bf16, tf32, e4m3 and e5m2, accumulated in f32");
  if (in.sourceType != in.otherType && bitsOf(in.sourceType) + bitsOf(in.otherType) != 16)
    decoder.refuse("A and B must have one type");
  if (!columns || columns % 8 || columns > (rows == 64 ? Product::mostColumns : 8) ||
      depth * bytesOf(in.sourceType) != depthBytes)
    decoder.refuse("the emulator does not know this shape for this type");
  in.list = decoder.results(columns / 2, Type::F32);
}

Handler decodeSync(Decoder &decoder, Instruction &in) {
  for (const char *modifier : {"row", "col"})
    decoder.require(modifier);
  decodeShapeAndTypes(decoder, in, Product::rows);
  decoder.require("f32");
  for (unsigned count : {4, 2, 4})
    for (Register where : decoder.sources(count, Type::B32))
      in.otherList.push_back(where);
  in.form = format("mma.sync %u-bit", bitsOf(in.sourceType));
  return multiplySync;
}

Handler decodeAsync(Decoder &decoder, Instruction &in) {
  decodeShapeAndTypes(decoder, in, warpsPerGroup * Product::rows);
  if (decoder.peek().kind == syntax::Operand::Vector)
    in.otherList = decoder.sources(4, Type::B32);
  else
    in.a = decoder.source(Type::B64);
  in.b = decoder.source(Type::B64);
  in.c = decoder.source(Type::Pred);
  auto takeFlag = [&](Flag flag, int64_t unset, int64_t set) {
    const auto value = int64_t(decoder.immediate());
    if (value != unset && value != set)
      decoder.refuse(format("expected %ld or %ld, not %ld", unset, set, value));
    in.flags |= value == set ? flag : 0;
  };
  takeFlag(NegateA, 1, -1);
  takeFlag(NegateB, 1, -1);
  if (bitsOf(in.sourceType) == 16) {
    if (in.otherList.empty())
      takeFlag(TransposeA, 0, 1);
    takeFlag(TransposeB, 0, 1);
  }
  in.form = format("wgmma %u-bit A in registers", bitsOf(in.sourceType));
  decoder.claimForProduct(in.list);
  decoder.claimForProduct(in.otherList);
  return multiplyAsync;
}

} // namespace

Handler decodeTensorCore(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "wgmma" && decoder.opcode() != "mma")
    return nullptr;
  decoder.require("sync");
  decoder.require("aligned");
  if (decoder.opcode() == "mma")
    return decodeSync(decoder, in);
  decoder.kernel.usesWarpGroups = true;
  switch (decoder.requireOneOf({"mma_async", "fence", "commit_group", "wait_group"})) {
  case 0:
    return decodeAsync(decoder, in);
  case 1:
    return fence;
  case 2:
    return commitGroup;
  default:
    in.offset = uint32_t(decoder.immediate());
    return waitForGroups;
  }
}

} // namespace nautilus::emulator

// cp.async.bulk, with and without a tensor map. The data moves at once, but belongs to the copy until a wait
// covers it, and a load's mbarrier hears of it late.
//
// Operands: [a + offset] is in shared memory, [b + otherList[0]] is the tensor map or the global address, and
// [c + otherList[1]] is a load's mbarrier. `list` has the coordinates, or the size; `e` is the multicast
// mask.
#include "Instructions/Addressing.h"
#include "Instructions/Lanewise.h"
#include "Machine/TensorMap.h"

namespace nautilus::emulator {
namespace {

enum Flag : uint32_t { Tensor = 1, Multicast = 2 };

/// A run of bytes in shared memory, of which those from `begin` to `end` correspond to global memory at
/// `address`.
struct Row {
  uint64_t address = 0;
  uint32_t begin = 0, end = 0;
};

/// What one copy moves: equal rows that follow each other in shared memory.
struct Transfer {
  std::vector<Row> rows;
  uint32_t rowBytes = 0, span = 16, alignment = 16;
  bool fillsWithNaN = false;

  uint32_t bytes() const { return rows.size() * rowBytes; }
};

TensorMap readMap(Warp &warp, uint64_t address) {
  if (warp.cluster.unfencedMaps.contains(address))
    violate(
        "missing proxy fence: no fence.proxy.tensormap has acquired this tensor map since it was written");
  requireAligned(address, TensorMap::alignment);
  const Space space = resolve(Space::Generic, address);
  if (space != Space::Param && space != Space::Global)
    fail(Status::IllegalAddress,
         "a tensor map must be a grid-constant parameter, or in constant or global memory");
  TensorMap map;
  std::memcpy(&map,
              space == Space::Param ? parameterAt(warp, address, sizeof map)
                                    : warp.cluster.device.memory.peek(address, sizeof map),
              sizeof map);
  map.verify(Status::IllegalInstruction);
  return map;
}

Transfer describeBox(Warp &warp, const Instruction &in, unsigned lane, uint64_t mapAddress, bool stores) {
  const TensorMap map = readMap(warp, mapAddress);
  if (map.rank != in.list.size())
    fail(Status::IllegalInstruction, "the copy has %zu coordinates, but its tensor map has rank %u",
         in.list.size(), map.rank);
  const int64_t element = map.elementBytes();
  Transfer transfer{{}, uint32_t(map.box[0] * element), map.swizzleBytes(), 128, bool(map.fillsWithNaN)};
  if (map.swizzle && transfer.rowBytes != transfer.span)
    violate("the emulator knows swizzled boxes only with rows as wide as the swizzle, not %u of %u bytes",
            transfer.rowBytes, transfer.span);
  if (map.element >= TensorMap::F32Ftz)
    violate("the emulator does not know tensor maps that round their elements");

  int64_t start[TensorMap::mostAxes];
  uint64_t counts[TensorMap::mostAxes], rows = 1;
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    start[axis] = int32_t(warp.word(in.list[axis], lane));
    if (stores && start[axis] < 0)
      fail(Status::IllegalInstruction, "a bulk store at the negative coordinate %ld", start[axis]);
    counts[axis] = (map.box[axis] + map.steps[axis] - 1) / map.steps[axis];
    rows *= axis ? counts[axis] : 1;
  }
  if (start[0] * element % 16)
    fail(Status::IllegalInstruction,
         "misaligned: the box starts %ld bytes into its row, not a multiple of 16", start[0] * element);
  if (rows * transfer.rowBytes > warp.cluster.device.model.sharedBytes)
    fail(Status::IllegalAddress, "out of bounds: the box has %lu bytes, more than shared memory",
         rows * transfer.rowBytes);

  const int64_t first = std::clamp<int64_t>(-start[0], 0, map.box[0]);
  const int64_t last = std::clamp<int64_t>(int64_t(map.extents[0]) - start[0], first, map.box[0]);
  for (uint64_t index = 0; index < rows; ++index) {
    Row row{map.address + (start[0] + first) * element, uint32_t(first * element), uint32_t(last * element)};
    for (uint64_t axis = 1, rest = index; axis < map.rank; rest /= counts[axis++]) {
      const uint64_t coordinate = start[axis] + rest % counts[axis] * map.steps[axis];
      row.address += coordinate * map.strides[axis - 1];
      if (coordinate >= map.extents[axis])
        row.end = row.begin;
    }
    transfer.rows.push_back(row);
  }
  warp.cluster.recordForm(in, map.swizzle, [&](std::set<std::string> &forms) {
    forms.insert(in.form + (map.swizzle ? format(", swizzle %u", transfer.span) : ", no swizzle"));
  });
  return transfer;
}

Transfer describe(Warp &warp, const Instruction &in, unsigned lane, bool stores) {
  const uint64_t address = warp.address(in.b, warp.get(in.otherList[0], 0), lane);
  if (in.flags & Tensor)
    return describeBox(warp, in, lane, address, stores);
  warp.cluster.recordForm(in);
  const uint32_t bytes = warp.word(in.list[0], lane);
  if (bytes % 16)
    fail(Status::MisalignedAddress, "misaligned: a bulk copy's size is %u, not a multiple of 16", bytes);
  requireAligned(address, 16);
  return {{{address, 0, bytes}}, bytes};
}

void loadOnce(Warp &warp, const Instruction &in, unsigned lane) {
  Cluster &cluster = warp.cluster;
  const Transfer transfer = describe(warp, in, lane, false);
  const uint64_t target = warp.address(in.a, in.offset, lane),
                 signal = warp.address(in.c, warp.get(in.otherList[1], 0), lane);
  const uint32_t ranks = in.flags & Multicast ? warp.word(in.e, lane) & 0xffff : 1;
  if (!ranks || ranks >> cluster.blocks.size())
    violate("the multicast mask 0x%x does not suit a cluster of %zu blocks", ranks, cluster.blocks.size());

  std::vector<uint8_t> data;
  for (unsigned rank : Lanes{ranks}) {
    auto inBlock = [&](uint64_t address) {
      return in.flags & Multicast ? Cluster::remoteAddress(uint32_t(address), rank) : address;
    };
    const uint32_t place =
        locateShared(warp, in.space, inBlock(target), transfer.bytes(), transfer.alignment);
    MBarrier &barrier = cluster.barrierAt(locateShared(warp, in.space, inBlock(signal), 8, 8), warp);
    if (cluster.shared.rankAt(barrier.place) != cluster.shared.rankAt(place))
      violate("a bulk load's mbarrier must be in the block that receives the data");
    const Access access{Access::BulkLoad, {barrier.agent, barrier.time}, in.line, warp.id};
    if (data.empty()) {
      data.assign(transfer.bytes(), transfer.fillsWithNaN ? 0xff : 0);
      uint8_t *next = data.data();
      for (const Row &row : transfer.rows) {
        if (const uint32_t bytes = row.end - row.begin)
          std::memcpy(next + row.begin, cluster.device.memory.read(row.address, bytes, access, warp.clock),
                      bytes);
        next += transfer.rowBytes;
      }
    }
    cluster.shared.begin(access, warp.clock);
    for (uint32_t at = 0; at < data.size(); at += chunkBytes)
      cluster.shared.write(swizzled(place + at, transfer.span), chunkBytes, &data[at]);
    cluster.completeLater(barrier, transfer.bytes(), warp, in);
  }
}

void storeOnce(Warp &warp, const Instruction &in, unsigned lane) {
  Cluster &cluster = warp.cluster;
  const Transfer transfer = describe(warp, in, lane, true);
  uint32_t place = locateShared(warp, Space::Shared, warp.address(in.a, in.offset, lane), transfer.bytes(),
                                transfer.alignment);
  const uint32_t time = ++warp.bulk.issued;
  warp.bulk.pending.push_back({time, lane, warp.bulk.committed[lane] + 1, in.line});
  cluster.shared.begin({Access::BulkStore, {warp.agent(BulkReads), time}, in.line, warp.id}, warp.clock);
  const Access writing{Access::BulkStore, {warp.agent(BulkWrites), time}, in.line, warp.id};
  std::vector<uint8_t> data(transfer.rowBytes);
  for (const Row &row : transfer.rows) {
    forEachPiece(0, row.end, [&](uint64_t at, unsigned size) {
      std::memcpy(&data[at], cluster.shared.read(swizzled(place + at, transfer.span), size), size);
    });
    if (row.end)
      cluster.device.memory.write(row.address, row.end, data.data(), writing, warp.clock);
    place += transfer.rowBytes;
  }
}

template <void (*Once)(Warp &, const Instruction &, unsigned)>
Step eachLane(Warp &warp, const Instruction &in, Mask mask) {
  for (unsigned lane : Lanes{mask})
    Once(warp, in, lane);
  return Step::Next;
}

Step commitGroup(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  for (unsigned lane : Lanes{mask})
    ++warp.bulk.committed[lane];
  return Step::Next;
}

Step waitForGroups(Warp &warp, const Instruction &in, Mask mask) {
  warp.cluster.recordForm(in);
  const bool onlyReads = in.flags;
  BulkQueue &queue = warp.bulk;
  uint32_t read = queue.issued, written = queue.issued;
  for (BulkQueue::Store &store : queue.pending) {
    if (mask >> store.lane & 1 && store.group + in.offset <= queue.committed[store.lane]) {
      store.read = true;
      store.written |= !onlyReads;
    }
    read = store.read ? read : std::min(read, store.time - 1);
    written = store.written ? written : std::min(written, store.time - 1);
  }
  std::erase_if(queue.pending, [](const BulkQueue::Store &store) { return store.written; });
  warp.clock.reach({warp.agent(BulkReads), read});
  warp.clock.reach({warp.agent(BulkWrites), written});
  return Step::Next;
}

} // namespace

Handler decodeBulkCopy(Decoder &decoder, Instruction &in) {
  if (decoder.opcode() != "cp" || !decoder.take("bulk"))
    return nullptr;
  decoder.require("async");
  if (decoder.take("commit_group"))
    return in.form = "cp.async.bulk.commit_group", commitGroup;
  if (decoder.take("wait_group")) {
    in.flags = decoder.take("read");
    in.offset = uint32_t(decoder.immediate());
    in.form = in.flags ? "cp.async.bulk.wait_group.read" : "cp.async.bulk.wait_group";
    return waitForGroups;
  }

  const bool stores = decoder.requireOneOf({"mbarrier::complete_tx::bytes", "bulk_group"});
  decoder.require("global");
  in.space = decoder.requireOneOf({"shared::cta", "shared::cluster"}) ? Space::SharedCluster : Space::Shared;
  in.flags =
      (decoder.take("tensor") ? Tensor : 0) | (!stores && decoder.take("multicast::cluster") ? Multicast : 0);
  in.form = format("cp.async.bulk%s %s%s", in.flags & Tensor ? ".tensor" : "", stores ? "store" : "load",
                   in.flags & Multicast ? ", multicast" : "");
  if (!stores)
    in.a = decoder.address(in.offset);
  if (in.flags & Tensor) {
    decoder.take("tile");
    const size_t rank = 1 + decoder.requireOneOf({"1d", "2d", "3d", "4d", "5d"});
    const std::vector<syntax::Operand> &parts = decoder.peek().items;
    if (parts.size() != 2 || parts[1].items.size() != rank)
      decoder.refuse(format("expected [map, {%zu coordinates}]", rank));
    for (const syntax::Operand &coordinate : parts[1].items)
      in.list.push_back(decoder.source(coordinate, Type::S32));
  }
  in.b = decoder.address(in.otherList);
  if (stores)
    in.a = decoder.address(in.offset);
  if (!(in.flags & Tensor))
    in.list = {decoder.source(Type::U32)};
  if (!stores)
    in.c = decoder.address(in.otherList);
  if (in.flags & Multicast)
    in.e = decoder.source(Type::B16);
  if (decoder.take("L2::cache_hint"))
    decoder.source(Type::B64);
  return stores ? eachLane<storeOnce> : eachLane<loadOnce>;
}

} // namespace nautilus::emulator

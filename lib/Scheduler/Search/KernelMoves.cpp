#include "Moves.h"

using namespace mlir;

namespace nautilus::search {
namespace {

using Index = Structure::Index;

/// Worthwhile extents in rising order: powers of two and what lies halfway, up to a tile that covers all.
SmallVector<int64_t> ladderOf(const Index &index, const Device &device) {
  constexpr int64_t kLargestExtent = 16384, kMatrixStep = 16, kLargestMatrixSide = 256;
  std::set<int64_t> extents = {1};
  for (int64_t power = 2; power <= kLargestExtent && power / 2 < index.length; power *= 2) {
    extents.insert(device.cpu ? std::min(power, index.length) : power);
    if (device.cpu && power >= 4 && power * 3 / 2 < index.length)
      extents.insert(power * 3 / 2);
  }
  if (device.gpu)
    for (int64_t side = 3 * kMatrixStep; side <= kLargestMatrixSide && side - kMatrixStep < index.length;
         side += kMatrixStep)
      extents.insert(side);
  return llvm::to_vector(extents);
}

/// One kernel's second stage, while it is changed.
struct Tiling {
  explicit Tiling(TilingAttr from)
      : kernel(from.getKernel()), tiles(from.getTiles()), order(from.getOrder()),
        reversed(from.getReversed()), group(from.getGroup()) {}

  int64_t extentOf(StringAttr index) const {
    auto extent = cast_or_null<IntegerAttr>(tiles.get(index));
    return extent ? extent.getInt() : 1;
  }
  void setExtent(StringAttr index, int64_t extent) {
    if (extent > 1)
      tiles.set(index, Builder(kernel.getContext()).getI64IntegerAttr(extent));
    else
      tiles.erase(index);
  }
  TilingAttr get() const {
    return TilingAttr::get(kernel.getContext(), kernel, tiles.getDictionary(kernel.getContext()), order,
                           reversed, group);
  }

  StringAttr kernel;
  NamedAttrList tiles;
  ArrayAttr order, reversed;
  int64_t group;
};

void changeExtent(Tiling &tiling, ArrayRef<Index> indices, const Device &device, Random &random) {
  // Most indices with no tile are better left so.
  Index index = random.among(indices);
  for (int tries = 0; tries < 3 && tiling.extentOf(index.name) == 1; ++tries)
    index = random.among(indices);
  SmallVector<int64_t> ladder = ladderOf(index, device);
  int64_t extent = tiling.extentOf(index.name);
  auto rungOf = [&](int64_t wanted) { return llvm::lower_bound(ladder, wanted) - ladder.begin(); };
  int64_t rung = random.among(std::array<int64_t, 7>{
      rungOf(extent) - 1, rungOf(extent + 1), rungOf(extent / 2), rungOf(extent * 2), rungOf(extent / 4),
      rungOf(extent * 4), static_cast<int64_t>(random.below(ladder.size()))});
  tiling.setExtent(index.name, ladder[std::clamp<int64_t>(rung, 0, ladder.size() - 1)]);
}

/// False if there is only one order.
bool changeOrder(Tiling &tiling, ArrayRef<Index> indices, Random &random) {
  SmallVector<Attribute> order;
  for (const Index &index : indices)
    if (index.isParallel && index.length > tiling.extentOf(index.name))
      order.push_back(index.name);
  if (order.size() < 2)
    return false;
  for (Attribute name : tiling.order ? tiling.order.getValue() : ArrayRef<Attribute>())
    std::stable_partition(order.begin(), order.end(), [&](Attribute other) { return other != name; });
  Builder b(tiling.kernel.getContext());
  if (random.oneIn(6)) {
    tiling.reversed = tiling.reversed ? ArrayAttr() : b.getArrayAttr(random.among(order));
  } else if (random.oneIn(2)) {
    tiling.group = random.among(std::array{1, 2, 4, 8, 16});
  } else {
    size_t position = random.below(order.size() - 1);
    std::swap(order[position], order[position + 1]);
    tiling.order = b.getArrayAttr(order);
  }
  return true;
}

RolesAttr changeRoles(RolesAttr roles, Random &random) {
  int64_t warps = roles.getWarps(), slots = roles.getSlots(), cluster = roles.getCluster();
  bool producer = roles.getProducer(), overlap = roles.getOverlap(), stagger = roles.getStagger(),
       persistent = roles.getPersistent();
  switch (random.below(producer || slots > 1 ? 8 : 2)) {
  case 0:
    warps = std::clamp<int64_t>(random.oneIn(2) ? warps * 2 : warps / 2, 1, 32);
    break;
  case 1:
    persistent = !persistent;
    break;
  case 2:
    slots = std::max<int64_t>(1, slots - 1);
    break;
  case 3:
    ++slots;
    break;
  case 4:
    overlap = !overlap;
    break;
  case 5:
    stagger = !stagger;
    break;
  case 6:
    cluster = cluster > 1 ? 1 : 2;
    break;
  default:
    producer = !producer;
  }
  return RolesAttr::get(roles.getContext(), roles.getKernel(), warps, producer, slots, overlap, stagger,
                        persistent, cluster, /*orders=*/{});
}

/// Puts a decision in the place of that of its kernel; a null one removes it.
template <typename Decision>
ArrayAttr replace(ArrayAttr list, StringAttr kernel, Decision decision) {
  SmallVector<Attribute> kept;
  for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>())
    if (Attribute next = cast<Decision>(entry).getKernel() == kernel ? decision : entry)
      kept.push_back(next);
  return kept.empty() ? ArrayAttr() : ArrayAttr::get(kernel.getContext(), kept);
}

ScheduleAttr withTiling(ScheduleAttr schedule, const Tiling &tiling, bool keepsRoles) {
  return ScheduleAttr::get(schedule.getContext(), kScheduleVersion, schedule.getFusion(),
                           replace(schedule.getTilings(), tiling.kernel, tiling.get()),
                           keepsRoles ? schedule.getRoles()
                                      : replace(schedule.getRoles(), tiling.kernel, RolesAttr()));
}

} // namespace

ScheduleAttr changeKernel(ScheduleAttr schedule, const Structure &structure, const Device &device,
                          Random &random) {
  if (!schedule.getTilings() || schedule.getTilings().empty())
    return schedule;
  if (ArrayAttr all = schedule.getRoles(); all && !all.empty() && random.oneIn(3)) {
    auto roles = cast<RolesAttr>(random.among(all));
    return ScheduleAttr::get(schedule.getContext(), kScheduleVersion, schedule.getFusion(),
                             schedule.getTilings(),
                             replace(all, roles.getKernel(), changeRoles(roles, random)));
  }
  Tiling tiling(cast<TilingAttr>(random.among(schedule.getTilings())));
  auto indices = llvm::filter_to_vector(structure.indices.lookup(tiling.kernel),
                                        [](const Index &index) { return index.length > 1; });
  if (indices.empty())
    return schedule;
  if (random.oneIn(6) && changeOrder(tiling, indices, random))
    return withTiling(schedule, tiling, /*keepsRoles=*/true);
  // Two at once can trade one side of a tile for the other.
  for (int changes = 1 + random.oneIn(3); changes > 0; --changes)
    changeExtent(tiling, indices, device, random);
  return withTiling(schedule, tiling, /*keepsRoles=*/false);
}

ScheduleAttr crossTiles(ScheduleAttr schedule, ScheduleAttr mate, Random &random) {
  if (!schedule.getTilings())
    return schedule;
  for (Attribute entry : mate.getTilings()) {
    Tiling theirs(cast<TilingAttr>(entry));
    Tiling mine(cast<TilingAttr>(*llvm::find_if(schedule.getTilings(), [&](Attribute other) {
      return cast<TilingAttr>(other).getKernel() == theirs.kernel;
    })));
    for (NamedAttribute tile : theirs.tiles)
      if (random.oneIn(2))
        mine.tiles.set(tile.getName(), tile.getValue());
    schedule = withTiling(schedule, mine, /*keepsRoles=*/false);
  }
  return schedule;
}

ScheduleAttr carryTiles(ScheduleAttr schedule, const Structure &to) {
  SmallVector<Attribute> tilings;
  for (Attribute entry : schedule.getTilings() ? schedule.getTilings().getValue() : ArrayRef<Attribute>()) {
    auto tiling = cast<TilingAttr>(entry);
    SmallVector<Index> indices = to.indices.lookup(tiling.getKernel());
    auto isKnown = [&](NamedAttribute tile) {
      return llvm::any_of(indices, [&](const Index &index) { return index.name == tile.getName(); });
    };
    if (!indices.empty() && llvm::all_of(tiling.getTiles(), isKnown))
      tilings.push_back(tiling);
  }
  MLIRContext *context = schedule.getContext();
  return ScheduleAttr::get(context, kScheduleVersion, to.fusion,
                           tilings.empty() ? ArrayAttr() : ArrayAttr::get(context, tilings), {});
}

} // namespace nautilus::search

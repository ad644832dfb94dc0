// Nearly all are ratios or shapes, so that what is learned of one operator carries over to another.
#include "nautilus/CostModel/Features.h"

#include "Traffic.h"

#include <cmath>

namespace nautilus {
namespace {

using Sink = llvm::function_ref<void(const llvm::Twine &name, double value)>;

/// The mean of a value over the items, each with its weight; NaN if there is none.
template <typename Items, typename Weight, typename Value>
double meanOf(const Items &items, Weight weight, Value value) {
  double sum = 0, weights = 0;
  for (const auto &item : items) {
    sum += weight(item) * value(item);
    weights += weight(item);
  }
  return weights > 0 ? sum / weights : NAN;
}

double multiplyAddsOf(const KernelWork::Product &p) {
  return p.runs * p.depth * pointsIn(p.left) * pointsIn(p.right) * pointsIn(p.batch);
}

void describeProducts(const KernelWork &work, const KernelEstimate &e, double nearBytes, Sink add) {
  using Product = KernelWork::Product;
  auto mean = [&](auto value) { return meanOf(work.products, multiplyAddsOf, value); };
  double multiplyAdds = 0, bytes = 0;
  for (const Product &product : work.products)
    multiplyAdds += multiplyAddsOf(product);
  for (const KernelWork::Access &access : work.accesses)
    bytes += access.runs * access.bytes;
  add("product_rate", multiplyAdds > 0 && e.products > 0 ? multiplyAdds / e.products : NAN);
  add("intensity", multiplyAdds > 0 ? std::log2(multiplyAdds / std::max(bytes, 1.0)) : NAN);
  add("product_left", mean([](const Product &p) { return std::log2(pointsIn(p.left)); }));
  add("product_right", mean([](const Product &p) { return std::log2(pointsIn(p.right)); }));
  add("product_narrow",
      mean([](const Product &p) { return std::log2(std::min(pointsIn(p.left), pointsIn(p.right))); }));
  add("product_depth", mean([](const Product &p) { return std::log2(p.depth); }));
  add("product_batch", mean([](const Product &p) { return std::log2(pointsIn(p.batch)); }));
  add("product_axes", mean([](const Product &p) { return p.left.size() + p.right.size() + p.batch.size(); }));
  add("product_factors", mean([&](const Product &p) {
        return std::log2((pointsIn(p.left) + pointsIn(p.right)) * p.depth * p.factorBytes / nearBytes);
      }));
  add("product_on_units", mean([](const Product &p) { return p.onMatrixUnits; }));
}

void describeAccesses(const KernelWork &work, const Device &device, Sink add) {
  using Access = KernelWork::Access;
  for (bool stores : {false, true}) {
    auto bytes = [&](const Access &a) { return a.isStore == stores ? a.runs * a.bytes : 0; };
    auto mean = [&](auto value) { return meanOf(work.accesses, bytes, value); };
    const char *prefix = stores ? "store_" : "load_";
    add(llvm::Twine(prefix) + "run", mean([](const Access &a) { return std::log2(a.runBytes); }));
    add(llvm::Twine(prefix) + "rows", mean([](const Access &a) { return std::log2(a.bytes / a.runBytes); }));
    // Rows that lie a multiple of a page apart compete for a few of a cache's sets.
    add(llvm::Twine(prefix) + "aliased_rows", mean([](const Access &a) {
          return a.strideBytes > 0 && std::fmod(a.strideBytes, 2048) == 0 ? std::log2(a.bytes / a.runBytes)
                                                                          : 0;
        }));
    add(llvm::Twine(prefix) + "overhang", mean([](const Access &a) { return a.overhanging; }));
    if (stores)
      continue;
    add("load_repeats", mean([&](const Access &a) {
          return std::log2(std::max(1.0, a.runs * a.bytes * work.tasks / a.tensorBytes));
        }));
    add("load_distinct", mean([](const Access &a) { return a.distinct; }));
    add("load_gathered", mean([](const Access &a) { return a.isGather; }));
    add("load_tensor",
        mean([&](const Access &a) { return std::log2(a.tensorBytes / device.lastCacheBytes); }));
  }
}

void describe(const Workload &workload, llvm::ArrayRef<KernelEstimate> estimates, const Device &device,
              Sink add) {
  auto serial = [](const KernelEstimate &e) { return e.time.tasks * e.time.taskSeconds; };
  double whole = 0;
  for (const KernelEstimate &e : estimates)
    whole += serial(e);
  add("analytic_time", std::log2(whole));
  add("kernels", estimates.size());
  using Cause = double KernelEstimate::*;
  for (auto [name, cause] : {std::pair<const char *, Cause>("products", &KernelEstimate::products),
                             {"arithmetic", &KernelEstimate::arithmetic},
                             {"transcendentals", &KernelEstimate::transcendentals},
                             {"reductions", &KernelEstimate::reductions},
                             {"copies", &KernelEstimate::copies},
                             {"overhead", &KernelEstimate::overhead}})
    add(llvm::Twine("share_") + name, meanOf(estimates, serial, [&](const KernelEstimate &e) {
          return e.*cause / (e.time.taskSeconds * device.hertz);
        }));

  // The rest is of the kernel that takes longest.
  size_t longest = llvm::max_element(estimates, [&](auto &a, auto &b) { return serial(a) < serial(b); }) -
                   estimates.begin();
  const KernelWork &work = workload[longest];
  const KernelEstimate &e = estimates[longest];
  double nearBytes = device.cpu ? device.cpu->l1Bytes : device.gpu->sharedBytes;
  add("share_longest", serial(e) / whole);
  add("tasks", std::log2(work.tasks));
  add("trips", std::log2(1 + work.trips));
  add("trip_cycles", std::log2(e.time.taskSeconds * device.hertz / std::max(1.0, work.trips)));
  add("unevenness", unevenness(work));
  add("pressure", std::log2(e.pressure));
  add("kept_bytes", std::log2((1 + work.keptBytes) / nearBytes));
  add("loaded_bytes", std::log2((1 + work.loadedBytes) / nearBytes));
  add("tiled_axes", work.extents.size());
  add("shortest_axis", work.extents.empty() ? NAN : std::log2(*llvm::min_element(work.extents)));
  auto points = [](const KernelWork::Pointwise &p) { return p.runs * pointsIn(p.extents); };
  add("pointwise_tile",
      meanOf(work.pointwise, points, [](auto &p) { return std::log2(pointsIn(p.extents)); }));
  auto terms = [](const KernelWork::Reduction &r) { return r.runs * pointsIn(r.kept) * pointsIn(r.reduced); };
  add("reduction_kept", meanOf(work.reductions, terms, [](auto &r) { return std::log2(pointsIn(r.kept)); }));
  add("reduction_length",
      meanOf(work.reductions, terms, [](auto &r) { return std::log2(pointsIn(r.reduced)); }));
  describeProducts(work, e, nearBytes, add);
  describeAccesses(work, device, add);
  add("warps", work.roles.warps);
  add("slots", work.roles.slots);
  add("cluster", work.roles.cluster);
  add("producer", work.roles.producer);
  add("overlap", work.roles.overlap);
  add("stagger", work.roles.stagger);
  add("persistent", work.roles.persistent);
  for (size_t axis = 0; axis < kOwnFeatures; ++axis)
    add("extent_" + llvm::Twine(axis), axis < work.extents.size() ? std::log2(work.extents[axis]) : NAN);
}

} // namespace

llvm::ArrayRef<std::string> featureNames() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> list;
    describe({KernelWork()}, KernelEstimate(), cpuDevices().front(),
             [&](const llvm::Twine &name, double) { list.push_back(name.str()); });
    return list;
  }();
  return names;
}

Features featuresOf(const Workload &workload, llvm::ArrayRef<KernelEstimate> estimates,
                    const Device &device) {
  if (workload.empty())
    return Features(featureNames().size(), NAN);
  Features features;
  describe(workload, estimates, device, [&](const llvm::Twine &, double value) {
    features.push_back(std::isfinite(static_cast<float>(value)) ? value : NAN);
  });
  return features;
}

} // namespace nautilus

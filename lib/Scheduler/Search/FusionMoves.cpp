#include "Moves.h"

using namespace mlir;

namespace nautilus::search {

static SmallVector<Attribute> listOf(ArrayAttr list) {
  return list ? llvm::to_vector(list) : SmallVector<Attribute>();
}

static void addPasses(const Structure &structure, SmallVectorImpl<FusionAttr> &out) {
  FusionAttr fusion = structure.fusion;
  Builder b(fusion.getContext());
  auto add = [&](ArrayRef<Attribute> passes) {
    // The number of loops changes, so the pieces are chosen again.
    out.push_back(FusionAttr::get(b.getContext(), fusion.getStored(),
                                  passes.empty() ? ArrayAttr() : b.getArrayAttr(passes), {}));
  };
  SmallVector<Attribute> own = listOf(fusion.getPasses());
  if (!own.empty())
    add({});
  for (Attribute reduction : structure.rolled)
    add(llvm::to_vector(llvm::concat<const Attribute>(own, ArrayRef(reduction))));
  if (structure.rolled.size() > 1)
    add(llvm::to_vector(llvm::concat<const Attribute>(own, structure.rolled)));
}

static void addSplits(const Structure &structure, SmallVectorImpl<FusionAttr> &out) {
  FusionAttr fusion = structure.fusion;
  Builder b(fusion.getContext());
  for (auto [kernel, loops] : structure.loops) {
    NamedAttrList splits(fusion.getSplits());
    SmallVector<int64_t> now(loops, 1);
    if (auto given = dyn_cast_or_null<ArrayAttr>(splits.get(kernel)))
      now = llvm::map_to_vector(given, [](Attribute count) { return cast<IntegerAttr>(count).getInt(); });
    for (auto [loop, pieces] : llvm::enumerate(now))
      for (int64_t other : llvm::SmallSetVector<int64_t, 4>(
               llvm::from_range, ArrayRef<int64_t>{1, pieces / 2, pieces * 2, pieces * 4})) {
        if (other < 1 || other == pieces)
          continue;
        SmallVector<int64_t> changed = now;
        changed[loop] = other;
        if (*llvm::max_element(changed) > 1)
          splits.set(kernel, b.getI64ArrayAttr(changed));
        else
          splits.erase(kernel);
        out.push_back(FusionAttr::get(b.getContext(), fusion.getStored(), fusion.getPasses(),
                                      splits.getDictionary(b.getContext())));
      }
  }
}

static void addCuts(const Structure &structure, SmallVectorImpl<FusionAttr> &out) {
  Builder b(structure.fusion.getContext());
  const SmallVector<Attribute> kernels = listOf(structure.fusion.getStored());
  auto rank = [&](Attribute name) { return llvm::find(structure.definitions, name); };
  for (Attribute name : structure.definitions) {
    SmallVector<Attribute> others;
    bool wasAlone = false, wasStored = false;
    for (Attribute kernel : kernels) {
      SmallVector<Attribute> members = listOf(cast<ArrayAttr>(kernel));
      wasStored |= llvm::is_contained(members, name);
      llvm::erase(members, name);
      wasAlone |= members.empty();
      if (!members.empty())
        others.push_back(b.getArrayAttr(members));
    }
    auto add = [&] { out.push_back(FusionAttr::get(b.getContext(), b.getArrayAttr(others), {}, {})); };
    if (wasStored && !others.empty())
      add();
    if (wasAlone)
      continue;
    // Its kernel goes before the first that could read it.
    others.insert(llvm::find_if(others,
                                [&](Attribute kernel) {
                                  return llvm::any_of(cast<ArrayAttr>(kernel), [&](Attribute member) {
                                    return rank(member) > rank(name);
                                  });
                                }),
                  b.getArrayAttr(name));
    add();
  }
}

SmallVector<FusionAttr> otherFusions(const Structure &structure) {
  SmallVector<FusionAttr> fusions;
  if (!structure.fusion)
    return fusions;
  addPasses(structure, fusions);
  addSplits(structure, fusions);
  addCuts(structure, fusions);
  return fusions;
}

} // namespace nautilus::search

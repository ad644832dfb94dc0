// A repair carries a partial result from the references that it was gathered under to newer ones. A piece's
// stored states are such a result, so the repair, with them in place of Previous, is the term of the merge.
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Separability.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

/// Pieces start at multiples of this, so that tiles do not straddle them.
static constexpr int64_t kPieceAlignment = 256;
static constexpr int64_t kMostPieces = 1 << 16;

/// Turns a loop of `kernel` into the merge, and returns the kernel that computes the pieces.
static Kernel splitLoop(Kernel &kernel, size_t position, int64_t pieces, Names &globalNames,
                        ProgramOp program) {
  Variation variation(kernel);
  Loop &loop = kernel.loops[position];
  Expr bound = loop.indices[0].bound(), count = integerLike(bound, pieces);
  Expr piece = Expr::index(kernel.names(program).fresh("piece"), count);

  Kernel first{globalNames.fresh(kernel.name + "_pieces"), kernel.location, {piece}};
  first.loops.assign(kernel.loops.begin(), &loop + 1);
  int64_t alignment = typicalValue(bound, program) >= pieces * kPieceAlignment ? kPieceAlignment : 1;
  Expr blocks = ceilDiv(bound, pieces * alignment);
  first.loops.back().begin = piece * blocks * alignment;
  first.loops.back().end = minimum(bound, first.loops.back().begin + blocks * alignment);

  DenseMap<Expr, Expr> partials;
  DenseSet<Expr> varying;
  for (const State &state : loop.states) {
    Exprs along = variation.of(state.value), subscripts = {piece};
    varying.insert_range(along);
    llvm::copy_if(kernel.parallel, std::back_inserter(subscripts),
                  [&](Expr e) { return llvm::is_contained(along, e); });
    Expr tensor = Expr::tensor(program.getContext(), globalNames.fresh(state.name() + "_partial"),
                               widestElement(state.value.domain(), realElementOf(program)),
                               llvm::map_to_vector(subscripts, [](Expr index) { return index.bound(); }));
    first.stores.push_back({tensor, subscripts, state.value});
    partials[previousOf(state.value)] = Expr::read(tensor, subscripts);
  }
  if (loop.live)
    varying.insert_range(variation.of(loop.live));
  llvm::copy_if(kernel.parallel, std::back_inserter(first.parallel),
                [&](Expr e) { return varying.contains(e); });
  first.dropUnusedStates();

  loop.indices = {piece};
  loop.live = {};
  for (State &state : loop.states) {
    state.term = rewriteNodes(state.repair ? state.repair : previousOf(state.value),
                              [&](Expr node) { return partials.lookup_or(node, node); });
    emitRemark(kernel.location) << "kernel '" << kernel.name << "': '" << state.name() << "' is split into "
                                << pieces << " pieces, and merged as the " << nameOf(state.reduction) << " "
                                << briefly(state.term);
  }
  return first;
}

/// With only merges left, a task's loops cost little, and its rows can be spread over the device as well.
static void spreadSerialIndices(Kernel &kernel) {
  Exprs serial = kernel.stores.front().serial;
  if (llvm::any_of(kernel.stores,
                   [&](const Store &store) { return store.serial != serial || store.carried; }))
    return;
  llvm::append_range(kernel.parallel, serial);
  for (Store &store : kernel.stores)
    store.serial.clear();
}

LogicalResult splitReductions(ProgramOp program) {
  FusionAttr fusion = scheduleOf(program).getFusion();
  DictionaryAttr splits = fusion ? fusion.getSplits() : DictionaryAttr();
  if (!splits || splits.empty())
    return success();
  SmallVector<Kernel, 0> kernels = kernelsOf(program), result;
  Names names = interfaceNamesOf(program);
  for (const Kernel &kernel : kernels)
    for (const Store &store : kernel.stores)
      names.reserve(store.tensor.label());
  for (NamedAttribute entry : splits)
    if (llvm::none_of(kernels,
                      [&](const Kernel &kernel) { return kernel.name == entry.getName().getValue(); }))
      return emitError(program.getLoc())
             << "the schedule splits " << entry.getName() << ", which is no kernel";

  for (Kernel &kernel : kernels) {
    if (Attribute entry = splits.get(kernel.name)) {
      if (kernel.steps)
        return emitError(kernel.location)
               << "the schedule splits '" << kernel.name << "', whose steps must each be one launch";
      auto counts = dyn_cast<ArrayAttr>(entry);
      auto piecesOf = [](Attribute count) {
        auto integer = dyn_cast<IntegerAttr>(count);
        return integer ? integer.getValue().trySExtValue().value_or(0) : 0;
      };
      if (!counts || counts.size() != kernel.loops.size() || llvm::any_of(counts, [&](Attribute count) {
            return piecesOf(count) < 1 || piecesOf(count) > kMostPieces;
          }))
        return emitError(kernel.location)
               << "the schedule splits '" << kernel.name << "' by " << entry << "; give a list of "
               << kernel.loops.size() << ", with a number from 1 to " << kMostPieces
               << " for each of its loops";
      for (auto [position, count] : llvm::enumerate(counts))
        if (piecesOf(count) > 1)
          result.push_back(splitLoop(kernel, position, piecesOf(count), names, program));
      if (llvm::all_of(counts, [&](Attribute count) { return piecesOf(count) > 1; }))
        spreadSerialIndices(kernel);
      kernel.dropUnusedStates();
    }
    result.push_back(kernel);
  }
  replaceBody(program, result);
  return success();
}

} // namespace nautilus

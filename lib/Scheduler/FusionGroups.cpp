// Decides which definitions are stored. It walks from the results to the inputs, so at each definition it
// knows every place where that one would be inlined, and so how often each element would be computed. A
// definition is stored if computing it again costs more than memory does, or if it would nest reductions
// three deep. An element-wise function of a reduction is met first and answers for it, so cuts fall after
// epilogues.
#include "FusionCosts.h"

#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Grouping.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Scheduler/Fusion.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetOperations.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

/// A tile spans about this much of a long index, and the whole of one up to kWidestTile.
constexpr double kTile = 128, kWidestTile = 512;
/// Bounds on what one kernel inlines, which keep compile time linear.
constexpr size_t kMostUses = 16, kMostMembers = 8, kMostKernelsTried = 8;
constexpr uint32_t kDeepestInlining = 256;
constexpr int kMostRounds = 3;
constexpr size_t kMostProducts = 3;

/// A place where a definition is read, in the indices of the kernel that reads it.
struct Use {
  size_t kernel;
  Expr read;
  /// The binders around it: those of a loop, and those of a reduction nested in that.
  Exprs loop, nested;
  /// The work of the reductions around it.
  double work = 0;
  /// Whether it is all of one side of a matrix product.
  bool isOperand = false;
  /// Whether it is compared with another computed value, such as its own maximum.
  bool isCompared = false;
  /// Whether it goes into a subscript.
  bool isPosition = false;
  uint32_t depth = 0;

  /// How deep a reduction here would be: 1 is the state of a loop.
  int level() const { return dependsOnAny(read, nested) ? 3 : dependsOnAny(read, loop) ? 2 : 1; }
};

struct Plan {
  Group group;
  llvm::SetVector<Expr> parallel;
  /// Its one member, if that is pinned.
  const Definition *pinned = nullptr;
};

DenseSet<Expr> comparedReadsOf(Expr value) {
  DenseSet<Expr> reads;
  forEachNode(value, [&](Expr node) {
    auto isComputed = [](Expr side) { return side.domain() == Domain::Real && !side.isConstant(); };
    if ((node.is(Kind::Less) || node.is(Kind::LessEqual) || node.is(Kind::Equal)) &&
        llvm::all_of(node.operands(), isComputed))
      reads.insert_range(readsOf(node));
  });
  return reads;
}

class Planner {
public:
  /// What lies behind the tensors that the earlier plan stores does not count against their readers.
  /// Without one, this plan is a draft.
  Planner(const Definitions &definitions, const Planner *earlier, ProgramOp program)
      : definitions(definitions), isDraft(!earlier), known(earlier ? earlier->readBack : DenseSet<Expr>()),
        program(program), rates(program), costs(costsOf(definitions, known, program)) {
    for (const Definition &definition : llvm::reverse(definitions.all()))
      decide(definition);
  }

  bool isConsistent() const { return llvm::set_is_subset(known, readBack); }

  /// The last to run comes first.
  std::vector<Plan> kernels;
  /// The stored tensors that their first reader takes from memory.
  DenseSet<Expr> readBack;
  SmallVector<std::pair<Location, std::string>> remarks;

private:
  void decide(const Definition &definition) {
    SmallVector<Use, 2> places = uses.lookup(definition.tensor);
    bool isResult = definitions.isResult(definition.tensor);
    std::string reason =
        places.empty() || definitions.isRecurring(definition.tensor) ? "" : reasonToStore(definition, places);
    if (reason.empty() && !isResult && !definition.isPinned) {
      for (const Use &use : places)
        inlineAt(definition, use);
      return;
    }

    // Its kernel must run no later than any that reads it.
    size_t firstReader = 0;
    for (const Use &use : places)
      firstReader = std::max(firstReader, use.kernel);
    size_t home = std::max(firstReader, kernels.size() - std::min(kernels.size(), kMostKernelsTried));
    while (home < kernels.size() && !canJoin(definition, places, home))
      ++home;
    if (home == kernels.size())
      kernels.push_back({Group(definitions), {}, definition.isPinned ? &definition : nullptr});
    if (!places.empty() && home != firstReader) {
      readBack.insert(definition.tensor);
      remarks.emplace_back(definition.location,
                           llvm::formatv("'{0}' is stored, and not fused into '{1}': {2}", definition.name(),
                                         kernels[firstReader].group.members()[0].tensor().label(),
                                         reason.empty() ? "it is a result with other indices" : reason));
    }

    Plan &plan = kernels[home];
    Expr aligned = plan.group.align(definition);
    plan.group.add(aligned);
    plan.parallel.insert_range(definition.along ? definition.indices : parallelIndicesOf(aligned));
    inlineAt(definition, {home, aligned});
    for (const Use &use : places)
      if (use.kernel == home)
        inlineAt(definition, use);
  }

  Exprs parallelIndicesOf(Expr member) const {
    Exprs indices;
    for (auto [subscript, varies] : llvm::zip_equal(member.subscripts(), costs.at(member.tensor()).varies))
      if (varies)
        indices.push_back(linearFormOf(subscript).terms.front().first);
    return indices;
  }

  void inlineAt(const Definition &definition, Use use) {
    const Cost &cost = costs.at(definition.tensor);
    Exprs from = definition.indices, to(use.read.subscripts());
    Expr value = definition.value;
    bool reduces = isReduction(value.kind()), isNested = use.level() > 1;
    Exprs binders;
    use.depth += value.depth();
    use.work = std::max(use.work, cost.ownWork);
    if (reduces) {
      // Equal bounds give equal binders, as they will in the kernel.
      for (Expr binder : value.binders()) {
        std::string name = llvm::formatv("%{0}.{1}", isNested ? use.nested.size() + 1 : 0, binders.size());
        from.push_back(binder);
        to.push_back(binders.emplace_back(Expr::index(name, binder.bound())));
      }
      if (!isNested)
        use.nested.clear();
      isNested ? llvm::append_range(use.nested, binders) : void(use.loop = binders);
    }
    DenseSet<Expr> compared = comparedReadsOf(value), positions(llvm::from_range, definition.subscripts);
    for (Expr read : readsOf(value))
      for (Expr subscript : read.subscripts())
        if (subscript.contains(Kind::Read))
          positions.insert_range(readsOf(subscript));
    for (Expr read : definition.reads()) {
      if (!definitions.findRead(read))
        continue;
      Use inner = use;
      inner.read = simplify(substitute(read, from, to));
      inner.isOperand = reduces ? cost.isMatrixProduct && dependsOnAny(inner.read, binders)
                                : use.isOperand && costs.at(read.tensor()).size >= cost.size;
      inner.isCompared = (use.isCompared && !reduces) || compared.contains(read);
      inner.isPosition = (use.isPosition && !reduces) || positions.contains(read);
      SmallVector<Use, 2> &others = uses[read.tensor()];
      Use *same = llvm::find_if(
          others, [&](const Use &other) { return other.kernel == inner.kernel && other.read == inner.read; });
      if (same == others.end()) {
        others.push_back(inner);
        continue;
      }
      same->isOperand |= inner.isOperand;
      same->isCompared |= inner.isCompared;
      same->isPosition |= inner.isPosition;
      same->work = std::max(same->work, inner.work);
      same->depth = std::max(same->depth, inner.depth);
    }
  }

  /// How many tiles compute the same element at a use, because it does not vary along all their indices.
  double repeatsOf(const Use &use, const Cost &cost) const {
    // An index is parallel only if a reduction along it is inlined, which a draft cannot know yet.
    if (isDraft && use.level() == 1)
      return 1;
    const Plan &plan = kernels[use.kernel];
    Exprs around(plan.parallel.getArrayRef());
    if (use.level() > 1)
      llvm::append_range(around, use.loop);
    if (use.level() == 1 && cost.carriesReduction) {
      Exprs serial = llvm::filter_to_vector(plan.group.indices(), [&](Expr index) {
        return !plan.parallel.contains(index) && !use.read.dependsOn(index);
      });
      if (isWorthSpreading(typicalVolume(around, program), typicalVolume(serial, program), cost.longestLoop,
                           program))
        llvm::append_range(around, serial);
    }
    llvm::erase_if(around, [&](Expr index) { return use.read.dependsOn(index); });
    llvm::stable_sort(around,
                      [&](Expr a, Expr b) { return typicalVolume(a, program) > typicalVolume(b, program); });
    auto tilesOf = [&](ArrayRef<Expr> indices) {
      double volume = typicalVolume(indices, program);
      return volume <= kWidestTile ? 1 : volume / kTile;
    };
    // Each reduction around the use has one axis along which its tile shares an operand.
    if (use.level() == 3 && !around.empty())
      return tilesOf(around.front()) * tilesOf(ArrayRef(around).drop_front());
    return tilesOf(around);
  }

  /// Whether an operand is one tensor's elements, perhaps masked, times factors that can follow the product.
  bool needsNoArithmetic(const Definition &definition, const Use &use) const {
    ArrayRef<Expr> binders = use.level() == 3 ? use.nested : use.loop;
    Factors factors = factorsOf(definition.at(use.read.subscripts()), [&](Expr part) {
      bool isFree = isOptionalCast(part) && llvm::all_of(readsOf(part), [&](Expr read) {
                      return !dependsOnAny(read, binders) || read.element() == part.element() ||
                             bytesOf(read.element()) == 1;
                    });
      return isFree ? part.operand(0) : part;
    });
    llvm::erase_if(factors, [&](const Factor &factor) { return !dependsOnAny(factor.value, binders); });
    return factors.size() == 1 && factors[0].value.is(Kind::Read);
  }

  /// Whether a reduction loses little by being done a step at a time: it is slight, or each step fills the
  /// device and shares no operand with the others.
  bool suitsSteps(const Definition &definition, const Use &use, const Definition &recurrence) const {
    constexpr double kElementsOfProduct = 4096, kSlightLaunches = 16;
    const Cost &cost = costs.at(definition.tensor);
    double tasks = typicalVolume(recurrence.indices, program) / typicalVolume(recurrence.along, program) /
                   (cost.carriesMatrixProduct ? kElementsOfProduct : std::max(1.0, kTile / cost.longestLoop));
    bool sharesOperand =
        cost.isMatrixProduct && llvm::any_of(readsOf(definition.at(use.read.subscripts())),
                                             [&](Expr read) { return !read.dependsOn(recurrence.along); });
    return cost.work < kSlightLaunches * rates.launch ||
           (!sharesOperand && 2 * tasks >= deviceOf(program).processors);
  }

  /// Empty if the definition should be inlined.
  std::string reasonToStore(const Definition &definition, ArrayRef<Use> places) const {
    const Cost &cost = costs.at(definition.tensor);
    if (places.size() > kMostUses)
      return llvm::formatv("it is read in {0} different places", places.size());
    bool isLarge = isLargeIntermediate(definition.tensor, program);
    double computed = 0, around = 0;
    llvm::SmallDenseSet<size_t> readers;
    for (const Use &use : places) {
      if (use.depth > kDeepestInlining)
        return "the chain of definitions that read it is too long for one kernel";
      if (cost.carriesReduction && (use.level() == 3 || (use.level() == 2 && cost.largestNested > cost.size)))
        return "its reductions would be nested three deep";
      const Definition *owner = kernels[use.kernel].pinned;
      // A loop's bounds and copies are worked out from memory, ahead of any arithmetic.
      if (cost.carriesReduction && use.isPosition && (owner || !use.loop.empty()))
        return "it says where to read or write, which must be known beforehand";
      if (cost.carriesReduction && owner && owner->along &&
          (cost.carriesArgument || !suitsSteps(definition, use, *owner)))
        return "it has more parallel work than one step of the recurrence";
      if (cost.carriesArgument && use.level() == 2)
        return "it searches for a position, which needs a loop of its own";
      if (cost.carriesMatrixProduct && use.isCompared && places.size() > 1)
        return "it is compared, and two copies of a product may round differently";
      // Any other element-wise value is shared across a tile, or hides in the work around it.
      bool isRepeated = cost.carriesReduction || (use.isOperand && !needsNoArithmetic(definition, use));
      computed += typicalVolume(use.read.freeIndices(), program) * (isRepeated ? repeatsOf(use, cost) : 1);
      around += use.work;
      readers.insert(use.kernel);
    }
    // What is stored must still be read each time, though an operand's copy costs the tasks nothing.
    bool isOperand = llvm::any_of(places, [](const Use &use) { return use.isOperand; });
    double times = computed / cost.size,
           extra = (times - 1) * (cost.work - (isOperand ? 0 : kCostOfRead * cost.size));
    double memory = rates.launch + typicalBytes(definition.tensor, program) * rates.byte *
                                       static_cast<double>(1 + readers.size());
    // On a GPU, a computed operand also loses its asynchronous copies.
    double share = cost.carriesReduction || (isOperand && deviceOf(program).gpu) ? 0.02 : 0.25;
    if (extra <= memory || extra <= share * around || (isLarge && (times <= 16 || !cost.carriesReduction)))
      return "";
    return llvm::formatv("each of its elements would be computed about {0:F0} times", times);
  }

  bool canJoin(const Definition &definition, ArrayRef<Use> places, size_t kernel) const {
    const Plan &plan = kernels[kernel];
    const Cost &cost = costs.at(definition.tensor);
    if (plan.group.members().size() >= kMostMembers || plan.pinned || definition.isPinned)
      return false;
    Expr aligned = plan.group.align(definition);

    // A parallel index that only some members have must never be empty, and should fit one tile.
    auto isSmall = [&](Expr index) {
      int64_t extent = index.bound().asInteger().value_or(0);
      return extent > 0 && static_cast<double>(extent) <= kWidestTile;
    };
    for (Expr index : plan.parallel)
      if (!aligned.dependsOn(index) && !isSmall(index))
        return false;
    for (Expr index : parallelIndicesOf(aligned)) {
      auto lacks = [&](Expr member) { return !member.dependsOn(index); };
      if (!plan.parallel.contains(index) && llvm::any_of(plan.group.members(), lacks) && !isSmall(index))
        return false;
    }

    // The kernel would go on computing it wherever it reads it, which must be as cheap as inlining it.
    auto inside = llvm::filter_to_vector<2>(places, [&](const Use &use) { return use.kernel == kernel; });
    if (inside.empty())
      return llvm::any_of(plan.group.members(), [&](Expr member) { return sharesWork(aligned, member); }) &&
             productsFit(plan, aligned);
    auto isItsOwnRow = [&](const Use &use) {
      return use.read == aligned ||
             (!cost.carriesReduction && !use.isOperand && use.level() <= 2 &&
              typicalVolume(use.read.freeIndices(), program) <= cost.size && repeatsOf(use, cost) == 1);
    };
    return llvm::all_of(inside, isItsOwnRow) && reasonToStore(definition, inside).empty();
  }

  /// Whether the accumulators of a kernel's matrix products would still fit in registers.
  bool productsFit(const Plan &plan, Expr newcomer) const {
    DenseSet<Expr> products;
    auto isOpaque = [&](Expr tensor) { return known.contains(tensor); };
    auto add = [&](Expr member) {
      for (Expr read : footprintOf(definitions, member, isOpaque))
        if (definitions.findRead(read) && (read == member || !isOpaque(read.tensor())) &&
            costs.at(read.tensor()).isMatrixProduct)
          products.insert(read.tensor());
      return products.size();
    };
    llvm::for_each(plan.group.members(), add);
    size_t before = products.size();
    return add(newcomer) <= std::max(before, kMostProducts);
  }

  bool sharesWork(Expr a, Expr b) const {
    const Cost &first = costs.at(a.tensor()), &second = costs.at(b.tensor());
    auto isOpaque = [&](Expr tensor) { return known.contains(tensor); };
    Exprs mine = footprintOf(definitions, a, isOpaque);
    // Reading the same memory is reason enough, unless each keeps a matrix of its own in registers.
    bool areAlike = a.freeIndices() == b.freeIndices() && first.carriesReduction == second.carriesReduction &&
                    !first.carriesMatrixProduct && !second.carriesMatrixProduct;
    return llvm::any_of(footprintOf(definitions, b, isOpaque), [&](Expr read) {
      const Definition *shared = definitions.findRead(read);
      bool isSharedReduction = shared && !isOpaque(read.tensor()) && isReduction(shared->value.kind()) &&
                               (!first.carriesMatrixProduct || !second.carriesMatrixProduct ||
                                costs.at(read.tensor()).isMatrixProduct);
      return llvm::is_contained(mine, read) && !read.freeIndices().empty() && (areAlike || isSharedReduction);
    });
  }

  const Definitions &definitions;
  bool isDraft;
  DenseSet<Expr> known;
  ProgramOp program;
  Rates rates;
  DenseMap<Expr, Cost> costs;
  DenseMap<Expr, SmallVector<Use, 2>> uses;
};

} // namespace

LogicalResult chooseFusion(ProgramOp program) {
  FusionAttr given = scheduleOf(program).getFusion();
  if (given && given.getStored())
    return success();

  // A definition's cost depends on which of its producers are stored, which is decided after it. So each plan
  // takes that from the one before, until one stores all that it took for granted. Any of them is legal.
  Definitions definitions(program);
  auto plan = std::make_unique<Planner>(definitions, nullptr, program);
  for (int round = 0; round < kMostRounds && (round == 0 || !plan->isConsistent()); ++round)
    plan = std::make_unique<Planner>(definitions, plan.get(), program);

  for (const auto &[location, text] : llvm::reverse(plan->remarks))
    emitRemark(location) << text;
  Builder builder(program.getContext());
  SmallVector<Attribute> groups;
  for (const Plan &kernel : llvm::reverse(plan->kernels))
    groups.push_back(builder.getStrArrayAttr(
        llvm::map_to_vector(kernel.group.members(), [](Expr read) { return read.tensor().label(); })));
  decide(program, FusionAttr::get(program.getContext(), builder.getArrayAttr(groups),
                                  given ? given.getPasses() : ArrayAttr(),
                                  given ? given.getSplits() : DictionaryAttr()));
  return success();
}

} // namespace nautilus

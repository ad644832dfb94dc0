#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/LinearForm.h"
#include "nautilus/Analysis/Magnitudes.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

constexpr double kLargestF16 = 65504, kWeightScale = 256;

std::optional<Element> storedTypeOf(Expr value) {
  return value.is(Kind::Read) || value.is(Kind::Cast) ? std::optional(value.element()) : std::nullopt;
}

bool isEightBitReal(Element element) { return element == Element::F8E4M3FN || element == Element::F8E5M2; }

/// Whether a 16-bit type holds every value of a side as it is.
bool holdsExactly(Element narrow, const Factors &side) {
  if (side.size() != 1 || side[0].divides)
    return false;
  Expr value = side[0].value;
  if (value.domain() != Domain::Real) {
    int64_t largest = narrow == Element::F16 ? 2048 : 256;
    return rangeOf(value).within({-largest, largest});
  }
  std::optional<Element> element = storedTypeOf(value);
  return element && (element == narrow || isEightBitReal(*element));
}

class Shaper {
public:
  Shaper(const Kernel &kernel, ProgramOp program) : kernel(kernel), variation(kernel), program(program) {}

  Expr shape(ArrayRef<Expr> binders, Expr term) {
    std::optional<Sides> sides;
    if (term.domain() == Domain::Real)
      sides = sidesOf(factorsOf(term), binders, variation, program);
    if (!sides)
      return term;
    Expr left = productOf(sides->left, program.getContext()),
         right = productOf(sides->right, program.getContext());
    if (deviceOf(program).gpu && realElementOf(program) == Element::F32) {
      std::optional<Element> narrow =
          staysInBytes(binders, left, right) ? left.element() : typeFor(*sides, left, right);
      if (explained.insert(term).second)
        emitRemark(kernel.location) << "kernel '" << kernel.name << "': the product over '"
                                    << binders.back().label() << "' takes its factors in "
                                    << (narrow ? nameOf(*narrow)
                                               : "full precision, as no narrower type is allowed");
      if (narrow)
        for (Expr *side : {&left, &right})
          *side = foldNode(Expr::cast(*narrow, *side));
    }
    return Expr::apply(Kind::Mul, {left, right});
  }

  /// Under `fast`, weights of at most 1 join an 8-bit factor in its type. They are scaled to the top of its
  /// range, so that small ones are not lost, and the caller undoes that. Null for any other term.
  Expr shapeInBytes(ArrayRef<Expr> binders, Expr term) {
    const std::optional<GpuFacts> &gpu = deviceOf(program).gpu;
    if (precisionOf(program) != Precision::Fast || !gpu || !gpu->groupProducts ||
        term.domain() != Domain::Real || realElementOf(program) != Element::F32)
      return {};
    std::optional<Sides> sides = sidesOf(factorsOf(term), binders, variation, program);
    for (int turn = 0; sides && turn < 2; ++turn, std::swap(sides->left, sides->right)) {
      Expr weights = dropCasts(productOf(sides->left, program.getContext()), [](Expr) { return true; });
      std::optional<Element> element = sides->right.size() == 1 && !sides->right[0].divides
                                           ? storedTypeOf(sides->right[0].value)
                                           : std::nullopt;
      if (element != Element::F8E4M3FN || !weights.contains(Kind::Sum) ||
          !magnitudeOf(weights, kernel).isWithin(1))
        continue;
      emitRemark(kernel.location) << "kernel '" << kernel.name << "': the product over '"
                                  << binders.back().label() << "' takes its factors in " << nameOf(*element)
                                  << ", as the precision is fast";
      return Expr::apply(Kind::Mul,
                         {Expr::cast(*element, weights * realLike(term, kWeightScale)),
                          foldNode(Expr::cast(*element, productOf(sides->right, program.getContext())))});
    }
    return {};
  }

private:
  /// The matrix units take 8-bit reals as they lie in memory, along the sum.
  bool staysInBytes(ArrayRef<Expr> binders, Expr left, Expr right) const {
    constexpr int64_t kShortestSum = 32;
    Expr binder = binders.front();
    auto runsAlongSum = [&](Expr side) {
      if (!side.is(Kind::Read) || !isEightBitReal(side.element()) || side.subscripts().empty())
        return false;
      std::optional<Affine> last = affineIn(side.subscripts().back(), binder);
      return last && last->stride == 1 && !dependsOnAny(last->rest, binders) &&
             llvm::none_of(side.subscripts().drop_back(),
                           [&](Expr other) { return other.dependsOn(binder); });
    };
    int64_t most = deviceOf(program).gpu->byteProductTerms;
    bool isPrecise = most == INT64_MAX;
    return binders.size() == 1 && runsAlongSum(left) && runsAlongSum(right) &&
           left.element() == right.element() && typicalValue(binder.bound(), program) >= kShortestSum &&
           (binder.bound().asInteger().value_or(INT64_MAX) <= most ||
            (most && precisionOf(program) == Precision::Fast)) &&
           (isPrecise || precisionOf(program) != Precision::Strict);
  }

  std::optional<Element> typeFor(const Sides &sides, Expr left, Expr right) const {
    for (Element narrow : {Element::F16, Element::BF16})
      if (holdsExactly(narrow, sides.left) && holdsExactly(narrow, sides.right))
        return narrow;
    if (precisionOf(program) == Precision::Strict)
      return std::nullopt;

    auto has = [&](function_ref<bool(Element)> wanted) {
      return llvm::any_of(llvm::concat<const Factor>(sides.left, sides.right), [&](const Factor &factor) {
        return storedTypeOf(factor.value) && wanted(*storedTypeOf(factor.value));
      });
    };
    bool isEightBit = has(isEightBitReal) && !has([](Element e) { return e == Element::F32; });
    bool fitsF16 =
        magnitudeOf(left, kernel).isWithin(kLargestF16) && magnitudeOf(right, kernel).isWithin(kLargestF16);
    if (fitsF16 && (isEightBit || has([](Element e) { return e == Element::F16; })))
      return Element::F16;
    if (isEightBit || has([](Element e) { return e == Element::BF16; }))
      return Element::BF16;
    return std::nullopt;
  }

  const Kernel &kernel;
  Variation variation;
  ProgramOp program;
  DenseSet<Expr> explained;
};

/// Whether a sum may be kept at any scale: no other state reads it, and its repair is a factor.
bool feedsOnlyStores(const State &state, const Kernel &kernel) {
  auto reads = [&](Expr expr) { return expr && llvm::is_contained(statesOf(expr), state.value); };
  for (const Loop &loop : kernel.loops)
    for (const State &other : loop.states)
      if (reads(loop.live) || (other.value != state.value && (reads(other.term) || reads(other.repair))))
        return false;
  return llvm::none_of(kernel.stores, [&](const Store &store) { return reads(store.next); }) &&
         (!state.repair || (state.repair.is(Kind::Mul) &&
                            llvm::is_contained(state.repair.operands(), previousOf(state.value))));
}

/// A workspace tensor that is only ever read under one cast is stored in that type.
void narrowWorkspace(MutableArrayRef<Kernel> kernels, ProgramOp program) {
  DenseMap<Expr, Element> readAs;
  auto note = [&](Expr read, Element element) {
    if (read.is(Kind::Read) && readAs.try_emplace(read.tensor(), element).first->second != element)
      readAs[read.tensor()] = Element::F32;
  };
  for (const Kernel &kernel : kernels) {
    kernel.forEachExpr([&](Expr root) {
      note(root, Element::F32);
      forEachNode(root, [&](Expr node) {
        for (Expr operand : node.operands())
          note(operand, isOptionalCast(node) ? node.element() : Element::F32);
      });
    });
  }
  // Nor is one that is written again, by an update or by its next step.
  DenseSet<Expr> written(llvm::from_range, exprsOf(program.getParameters()));
  for (const Kernel &kernel : kernels)
    for (const Store &store : kernel.stores)
      if (!written.insert(store.tensor).second || kernel.steps)
        readAs[store.tensor] = Element::F32;
  DenseMap<Expr, Expr> narrowed;
  for (Kernel &kernel : kernels) {
    if (!narrowed.empty())
      kernel.rewriteExprs([&](Expr root) {
        return rewriteNodes(root, [&](Expr node) {
          return node.is(Kind::Cast) ? foldNode(node) : narrowed.lookup_or(node, node);
        });
      });
    for (Store &store : kernel.stores) {
      Expr wide = store.tensor;
      Element element = readAs.lookup_or(wide, Element::F32);
      if (wide.element() == Element::F32 && element != Element::F32 &&
          !llvm::is_contained(program.getOutputs(), wide))
        store.tensor = narrowed[wide] =
            Expr::tensor(program.getContext(), wide.label(), element, wide.shape());
    }
  }
}

} // namespace

LogicalResult shapeProducts(ProgramOp program) {
  SmallVector<Kernel, 0> kernels = kernelsOf(program);
  for (Kernel &kernel : kernels) {
    // No cast moves from here on.
    kernel.rewriteExprs([](Expr root) {
      return rewriteNodes(root, [](Expr node) { return node.is(Kind::Exact) ? node.operand(0) : node; });
    });
    Shaper shaper(kernel, program);
    kernel.rewriteExprs([&](Expr root) {
      return rewriteNodes(root, [&](Expr node) {
        return node.is(Kind::Sum)
                   ? Expr::reduce(Kind::Sum, node.binders(), shaper.shape(node.binders(), node.body()))
                   : node;
      });
    });
    for (Loop &loop : kernel.loops)
      for (State &state : loop.states) {
        if (state.reduction != Kind::Sum)
          continue;
        Expr inBytes =
            feedsOnlyStores(state, kernel) ? shaper.shapeInBytes(loop.indices, state.term) : Expr();
        state.term = inBytes ? inBytes : shaper.shape(loop.indices, state.term);
        for (Store &store : inBytes ? MutableArrayRef(kernel.stores) : MutableArrayRef<Store>())
          store.value = rewriteNodes(store.value, [&](Expr node) {
            return node == state.value ? node * realLike(node, 1 / kWeightScale) : node;
          });
      }
  }
  narrowWorkspace(kernels, program);
  if (!kernels.empty())
    replaceBody(program, kernels);
  return success();
}

} // namespace nautilus

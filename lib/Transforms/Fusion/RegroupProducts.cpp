// Rewrites of a sum of products that no later pass could make, as each changes which definitions exist:
//
//   contraction order   x (A B) as (x A) B, and x (W + A B) as x W + (x A) B, where that is cheaper
//   segments            a factor that is constant over blocks of the sum is applied to each block's total
//   integers            a product of small integers runs in reals, over segments too short to round
//   operands            a computed side of a matrix product gets a name, so that a schedule can store it
#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

/// Storing an element and reading it back, in multiply-adds.
constexpr double kCostOfForming = 256;
/// Shorter segments would not fill a matrix instruction.
constexpr int64_t kShortestSegment = 32;

class Regrouper {
public:
  Regrouper(Definitions &definitions, const DenseMap<Expr, int> &readers, const Definition &owner,
            ProgramOp program)
      : definitions(definitions), readers(readers), owner(owner), program(program),
        context(program.getContext()), names(interfaceNamesOf(program)) {
    forEachNode(owner.value, [&](Expr node) { names.reserve(node.label()); });
  }

  Expr regroup(ArrayRef<Expr> binders, Expr body) {
    Factors factors = factorsOf(body, [&](Expr part) { return lookThrough(part); });
    if (Expr reordered = --fuel > 0 ? reorder(binders, factors) : Expr())
      return reordered;
    if (Expr segmented = deviceOf(program).gpu ? segment(binders, factors) : Expr())
      return segmented;
    return Expr::reduce(Kind::Sum, binders, nameOperands(binders, body));
  }

  /// Null unless the sum is a matrix product of 8-bit values.
  Expr sumIntegersAsReals(ArrayRef<Expr> binders, Expr body) {
    // 256 * 256 * 256 is the last integer up to which f32 has them all.
    constexpr int64_t kLargest = 256;
    if (!body.is(Kind::Mul) || binders.size() != 1)
      return {};
    Factors factors;
    int64_t width = kLargest;
    for (Expr operand : body.operands()) {
      Interval range = rangeOf(valueOf(operand));
      if (!range.within({-kLargest, kLargest}))
        return {};
      width *= range.within({-kLargest / 2, kLargest / 2}) ? 2 : 1;
      factors.push_back(factorOf(operand));
    }
    if (!isMatrixProduct(factors, binders))
      return {};
    auto exactSum = [&](Expr index) {
      Expr sum = Expr::reduce(Kind::Sum, index, nameOperands(index, maskedProductOf(factors, context)));
      return Expr::cast(Element::I32, define("_segment", sum));
    };
    Expr index = binders[0];
    if (isProvablyLessEqual(index.bound(), integerLike(index, width)))
      return exactSum(index);
    Expr block = Expr::index(names.fresh(index.label() + "_block"), ceilDiv(index.bound(), width));
    Expr within = Expr::index(names.fresh(index.label() + "_in"), integerLike(index, width));
    Expr position = block * width + within;
    // Past the end, one factor of 0 is enough, and a read gives that by itself.
    bool endsByItself = llvm::any_of(body.operands(), [&](Expr operand) {
      return operand.is(Kind::Read) &&
             llvm::any_of(llvm::zip(operand.subscripts(), operand.tensor().shape()),
                          [&](auto pair) { return pair == std::tuple(index, index.bound()); });
    });
    for (Factor &factor : factors)
      factor.value = simplify(substitute(factor.value, index, position));
    if (!endsByItself)
      factors[0].mask = less(position, index.bound());
    return Expr::reduce(Kind::Sum, block, exactSum(within));
  }

private:
  /// The value of an element-wise definition at a read that stays inside it; anything else as it is.
  Expr valueOf(Expr expr) const {
    const Definition *definition = definitions.findRead(expr);
    if (!definition || isReduction(definition->value.kind()) || insideCondition(expr).asInteger() != 1)
      return expr;
    return simplify(definition->at(expr.subscripts()));
  }

  Expr lookThrough(Expr part) const {
    for (int step = 0; step < 8; ++step) {
      Expr inner = isOptionalCast(part) ? part.operand(0) : hasOneReader(part) ? valueOf(part) : part;
      if (inner == std::exchange(part, inner))
        break;
    }
    return part;
  }

  bool hasOneReader(Expr read) const {
    return read.is(Kind::Read) && readers.lookup(read.tensor()) <= 1 && !definitions.isResult(read.tensor());
  }

  Expr define(StringRef suffix, Expr value) {
    return definitions.define(owner.name() + suffix, freeIndicesInOrder(value, owner.indices), value,
                              owner.location);
  }

  Expr defineSum(StringRef suffix, ArrayRef<Expr> binders, ArrayRef<Factor> factors) {
    Expr value = regroup(binders, maskedProductOf(factors, context));
    return isReduction(value.kind()) ? define(suffix, value) : value;
  }

  /// Now, or once `splitIndices` has given each group of a floordiv an index of its own.
  bool isMatrixProduct(Factors factors, ArrayRef<Expr> binders) const {
    if (sidesOf(factors, binders, {}, program))
      return true;
    for (Factor &factor : factors)
      factor.value = rewriteNodes(factor.value, [&](Expr node) {
        const bool isGroup = node.is(Kind::FloorDiv) && node.operand(0).is(Kind::Index) &&
                             node.operand(1).asInteger() > 1 && !dependsOnAny(node, binders);
        return isGroup ? integerLike(node, 0) : node;
      });
    return sidesOf(factors, binders, {}, program).has_value();
  }

  double volumeOf(ArrayRef<Factor> factors) const {
    return typicalVolume(productOf(factors, context).freeIndices(), program);
  }

  /// sum[outer](rest * sum[inner](a * b)) as sum[inner](sum[outer](rest * a) * b), with b free of `outer`.
  struct Rotation {
    Exprs inner;
    Factors early, late;
    double oldCost, newCost;
  };

  std::optional<Rotation> rotate(ArrayRef<Expr> outer, ArrayRef<Factor> rest, Expr summand) {
    Factors scales = factorsOf(summand, [&](Expr part) { return lookThrough(part); });
    Factor *read = llvm::find_if(scales, [&](const Factor &factor) {
      const Definition *definition = definitions.findRead(factor.value);
      return definition && definition->value.is(Kind::Sum) && factor.value.domain() == Domain::Real &&
             !factor.divides && hasOneReader(factor.value) && dependsOnAny(factor.value, outer) &&
             insideCondition(factor.value).asInteger() == 1;
    });
    if (read == scales.end() || llvm::any_of(scales, [](const Factor &f) { return f.isMasked(); }))
      return std::nullopt;

    const Definition &definition = *definitions.findRead(read->value);
    Rotation rotation;
    Exprs from = definition.indices, to(read->value.subscripts());
    for (Expr binder : definition.value.binders()) {
      from.push_back(binder);
      to.push_back(rotation.inner.emplace_back(Expr::index(names.fresh(binder.label()), binder.bound())));
    }
    Factors factors = factorsOf(substitute(definition.value.body(), from, to));
    double formed = volumeOf(*read);
    rotation.oldCost = volumeOf(factors) + formed * kCostOfForming;
    scales.erase(read);
    llvm::append_range(factors, scales);
    llvm::append_range(factors, rest);
    for (const Factor &factor : factors) {
      if (factor.isMasked())
        return std::nullopt;
      (factor.dependsOnAny(outer) ? rotation.early : rotation.late).push_back(factor);
    }
    Exprs kept(productOf(rotation.early, context).freeIndices());
    llvm::erase_if(kept, [&](Expr index) { return llvm::is_contained(outer, index); });
    Factors second = rotation.late;
    llvm::append_range(second, llvm::map_range(kept, factorOf));
    rotation.newCost =
        volumeOf(rotation.early) + typicalVolume(kept, program) * kCostOfForming + volumeOf(second);
    return rotation;
  }

  Expr apply(const Rotation &rotation, ArrayRef<Expr> outer) {
    Factors second = rotation.late;
    second.insert(second.begin(), factorOf(defineSum("_first", outer, rotation.early)));
    return defineSum("_second", rotation.inner, second);
  }

  Expr reorder(ArrayRef<Expr> binders, const Factors &factors) {
    double direct = volumeOf(factors);
    for (auto [position, factor] : llvm::enumerate(factors)) {
      if (factor.divides || factor.isMasked() || !factor.dependsOnAny(binders))
        continue;
      Factors rest = factors;
      rest.erase(rest.begin() + position);
      Expr value = factor.value;
      if (std::optional<Rotation> rotation = rotate(binders, rest, value);
          rotation && 2 * rotation->newCost < rotation->oldCost + direct) {
        explain(program) << "'" << owner.name()
                         << "' contracts its factors in another order, which is cheaper";
        return apply(*rotation, binders);
      }
      for (size_t side = 0; side < 2 && value.domain() == Domain::Real && value.is(Kind::Add); ++side) {
        // The other summand still takes the whole product, so the low-rank one has to be small beside it.
        std::optional<Rotation> rotation = rotate(binders, rest, value.operand(side));
        if (!rotation || rotation->newCost > rotation->oldCost + direct / 8)
          continue;
        explain(program) << "'" << owner.name()
                         << "' multiplies each summand of a factor on its own, and never forms their sum";
        rest.push_back(factorOf(value.operand(1 - side)));
        Expr plain = defineSum("_plain", binders, rest);
        return plain + apply(*rotation, binders);
      }
    }
    return {};
  }

  Expr segment(ArrayRef<Expr> binders, const Factors &factors) {
    Expr index = binders[0];
    int64_t width = 0;
    forEachNode(productOf(factors, context), [&](Expr node) {
      if (node.is(Kind::FloorDiv) && node.operand(0) == index)
        width = std::max(width, node.operand(1).asInteger().value_or(0));
    });
    // Where the matrix units keep only short sums of 8-bit reals precise, a long one is cut up too.
    const int64_t longest = deviceOf(program).gpu->byteProductTerms;
    const bool isLongInBytes = !width && precisionOf(program) == Precision::Default &&
                               index.bound().asInteger() > longest &&
                               llvm::all_of(factors, [&](const Factor &factor) {
                                 return !factor.dependsOnAny(index) ||
                                        (factor.value.is(Kind::Read) && isReal(factor.value.element()) &&
                                         bytesOf(factor.value.element()) == 1 &&
                                         factor.value.subscripts().back() == index && !factor.isMasked());
                               });
    if (isLongInBytes)
      width = longest;
    if (binders.size() != 1 || width < kShortestSegment || modulo(index.bound(), width).asInteger() != 0)
      return {};
    Expr block = Expr::index(names.fresh(index.label() + "_block"), floorDiv(index.bound(), width));
    Expr within = Expr::index(names.fresh(index.label() + "_in"), integerLike(index, width));
    Factors inner, outer;
    for (Factor factor : factors) {
      for (Expr *part : {&factor.value, &factor.mask})
        *part = simplify(substitute(*part, index, block * width + within));
      (factor.dependsOnAny(within) || factor.isMasked() ? inner : outer).push_back(factor);
    }
    if ((!isLongInBytes &&
         llvm::none_of(outer, [&](const Factor &factor) { return factor.dependsOnAny(block); })) ||
        !isMatrixProduct(inner, within))
      return {};
    explain(program) << "'" << owner.name()
                     << (isLongInBytes ? "' adds up in f32 the segments of "
                                       : "' applies its scales once to each segment of ")
                     << width;
    Expr total = define(
        "_segment", Expr::reduce(Kind::Sum, within, nameOperands(within, maskedProductOf(inner, context))));
    return Expr::reduce(Kind::Sum, block, scaledBy(total, outer));
  }

  Expr nameOperands(ArrayRef<Expr> binders, Expr body) {
    // A definition with every index of the sum may be the product itself.
    Factors factors = factorsOf(
        body, [&](Expr part) { return part.freeIndices() == body.freeIndices() ? valueOf(part) : part; });
    std::optional<Sides> sides = sidesOf(factors, binders, {}, program);
    if (!sides)
      return body;
    Factors result;
    for (auto [side, suffix] : {std::pair(&sides->left, "_left"), std::pair(&sides->right, "_right")}) {
      Factors varying;
      for (const Factor &factor : *side)
        (factor.dependsOnAny(binders) ? varying : result).push_back(factor);
      Expr operand = productOf(varying, context);
      result.push_back(
          factorOf(operand.is(Kind::Read) || operand.isConstant() ? operand : define(suffix, operand)));
    }
    return maskedProductOf(result, context);
  }

  Definitions &definitions;
  const DenseMap<Expr, int> &readers;
  const Definition &owner;
  ProgramOp program;
  MLIRContext *context;
  Names names;
  int fuel = 16;
};

} // namespace

LogicalResult regroupProducts(ProgramOp program) {
  Definitions definitions(program);
  DenseMap<Expr, int> readers;
  for (const Definition &definition : definitions.all())
    for (Expr read : readsOf(definition.value))
      ++readers[read.tensor()];
  definitions.rewrite([&](const Definition &definition) {
    Expr value = definition.value;
    if (!value.is(Kind::Sum))
      return value;
    Regrouper regrouper(definitions, readers, definition, program);
    if (value.domain() == Domain::Real)
      return regrouper.regroup(value.binders(), value.body());
    Expr asReals = regrouper.sumIntegersAsReals(value.binders(), value.body());
    return asReals ? asReals : value;
  });
  return success();
}

} // namespace nautilus

// A causal sum whose factors separate needs only a running total of its past:
//
//   o[i] = sum[j](where(j <= i, sum[d](a[i, d] * b[j, d]) * exp(u[i] + w[j]), 0) * v[j])
//
// With i in chunk c, the terms of that chunk are summed as they are written, and all before it are
//
//   exp(u[i] + m[c - 1]) * sum[d](a[i, d] * total[c - 1, d])
//   total[c, d] = total[c - 1, d] * exp(m[c - 1] - m[c]) + sum[j in c](b[j, d] * exp(w[j] - m[c]) * v[j])
//
// Here m[c] is the largest w so far. So each exponent is at most 0, or is that of a term which the spec has
// too: nothing overflows that did not, whatever w does. A factor of the distance, such as g ** (i - j), is
// measured from the chunk's last point instead, which keeps its exponents small and exact.
//
// A sum over the future, j >= i, takes the chunks from the last to the first.
#include "nautilus/Analysis/Factors.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"
#include "nautilus/Dialect/Spec/Language.h"
#include "nautilus/Transforms/Fusion.h"

using namespace mlir;

namespace nautilus {

using namespace fusion;

namespace {

/// A whole tile of a product's rows, and of its sum.
constexpr int64_t kChunk = 128;
/// Storing an element of the total and reading it back, in multiply-adds.
constexpr double kCostOfTotal = 256;

/// The factors of a term, by what they depend on.
struct Parts {
  Factors ofRow, ofKey;
  /// The indices of the sums that were opened.
  Exprs inner;
  /// The two halves of the exponent; null if there is none.
  Expr rowExponent, keyExponent;
  /// Each is a base, and an exponent that is a multiple of the distance. A null base stands for e.
  SmallVector<std::pair<Expr, Expr>> powers;
  /// 1 if only the keys up to the row count, -1 if those from it on, and 0 until a mask has said so.
  int64_t direction = 0;
};

class Separation {
public:
  Separation(const Definitions &definitions, Expr row, Expr key, Names &names)
      : definitions(definitions), row(row), key(key), names(names) {}

  std::optional<Parts> of(Expr term) {
    return addFactors(term) && parts.direction ? std::optional(parts) : std::nullopt;
  }

  /// Stands for row - key in the powers.
  Expr distance() const { return Expr::index("%distance", row.bound()); }

private:
  bool joins(Expr expr) const { return expr.dependsOn(row) && expr.dependsOn(key); }

  /// Opens the definitions and optional casts around what joins the two indices.
  Expr opened(Expr expr) {
    while (joins(expr) && --fuel > 0) {
      const Definition *definition = definitions.findRead(expr);
      if (isOptionalCast(expr))
        expr = expr.operand(0);
      else if (definition && insideCondition(expr).asInteger() == 1)
        expr = simplify(definition->at(expr.subscripts()));
      else
        break;
    }
    return expr;
  }

  bool addMask(Expr mask) {
    return llvm::all_of(conjunctsOf(opened(mask)), [&](Expr written) {
      Expr condition = opened(written);
      if (!joins(condition)) {
        if (condition.asInteger() != 1)
          (condition.dependsOn(key) ? parts.ofKey : parts.ofRow).push_back({realLike(row, 1), condition});
        return true;
      }
      if ((!condition.is(Kind::Less) && !condition.is(Kind::LessEqual)) ||
          condition.operand(0).domain() != Domain::Int || condition.operand(1).domain() != Domain::Int)
        return false;
      // It must hold for every key on one side of the row, and for none on the other.
      Expr margin = opened(condition.operand(1)) - opened(condition.operand(0)) - condition.is(Kind::Less);
      for (int64_t direction : {1, -1}) {
        std::optional<int64_t> slack = (margin - (row - key) * direction).asInteger();
        if (slack == 0 || slack == -1)
          return std::exchange(parts.direction, direction) != -direction;
      }
      return false;
    });
  }

  /// `scale` times the distance, plus a rest that is free of both indices; or null.
  Expr asMultipleOfDistance(Expr integer, Expr &rest) const {
    std::optional<Affine> along = integer.domain() == Domain::Int ? affineIn(integer, row) : std::nullopt;
    if (!along)
      return {};
    rest = along->rest + key * along->stride;
    return rest.dependsOn(key) ? Expr() : distance() * along->stride;
  }

  /// Adds `scale * term` to the exponent.
  bool addExponent(Expr term, Expr scale) {
    term = opened(term);
    if (!joins(term)) {
      Expr &half = term.dependsOn(key) ? parts.keyExponent : parts.rowExponent;
      half = half ? half + scale * term : scale * term;
      return true;
    }
    if (Expr rest, multiple = asMultipleOfDistance(term, rest); multiple) {
      parts.powers.emplace_back(Expr(), scale * multiple);
      return rest.asInteger() == 0 || addExponent(rest, scale);
    }
    if (--fuel < 0 || !isElementwise(term.kind()) || term.domain() != Domain::Real)
      return false;
    Expr a = term.operand(0), b = term.operands().back();
    auto isScale = [&](Expr e) { return !e.dependsOn(row) && !e.dependsOn(key); };
    switch (term.kind()) {
    case Kind::Add:
    case Kind::Sub:
      return addExponent(a, scale) && addExponent(b, term.is(Kind::Add) ? scale : -scale);
    case Kind::Neg:
      return addExponent(a, -scale);
    case Kind::Mul:
      return isScale(a) ? addExponent(b, scale * a) : isScale(b) && addExponent(a, scale * b);
    case Kind::Div:
      return isScale(b) && addExponent(a, scale / b);
    case Kind::Where:
      return scale.asReal() > 0 && opened(b).asReal() == -INFINITY && addMask(a) &&
             addExponent(term.operand(1), scale);
    default:
      return false;
    }
  }

  bool addJoining(Expr value) {
    if (value.domain() == Domain::Bool)
      return addMask(value);
    if (value.is(Kind::Exp) || value.is(Kind::Exp2))
      return addExponent(value.operand(0), realLike(value, value.is(Kind::Exp) ? 1 : std::log(2.0)));
    if (value.is(Kind::Pow) && !value.operand(0).dependsOn(row) && !value.operand(0).dependsOn(key)) {
      Expr rest, multiple = asMultipleOfDistance(opened(value.operand(1)), rest);
      parts.powers.emplace_back(value.operand(0), multiple);
      return multiple && rest.asInteger() == 0;
    }
    if (!value.is(Kind::Sum) || value.domain() != Domain::Real)
      return false;
    Exprs fresh;
    for (Expr binder : value.binders())
      fresh.push_back(Expr::index(names.fresh(binder.label()), binder.bound()));
    parts.inner.append(fresh);
    return addFactors(substitute(value.body(), value.binders(), fresh));
  }

  bool addFactors(Expr product) {
    Factors factors = factorsOf(product, [&](Expr part) { return joins(part) ? opened(part) : Expr(); });
    return llvm::all_of(factors, [&](Factor factor) {
      if (!addMask(std::exchange(factor.mask, Expr::boolean(row.getContext(), true))))
        return false;
      if (joins(factor.value))
        return !factor.divides && addJoining(opened(factor.value));
      (factor.value.dependsOn(key) ? parts.ofKey : parts.ofRow).push_back(factor);
      return true;
    });
  }

  const Definitions &definitions;
  Expr row, key;
  Names &names;
  Parts parts;
  int fuel = 256;
};

class Chunker {
public:
  Chunker(Definitions &definitions, const Definition &owner, ProgramOp program)
      : definitions(definitions), owner(owner), program(program), context(program.getContext()),
        names(interfaceNamesOf(program)) {
    forEachNode(owner.value, [&](Expr node) { names.reserve(node.label()); });
  }

  /// The sum as it is, unless chunks are cheaper.
  Expr rewrite(Expr sum) {
    key = sum.binders()[0];
    for (Expr candidate : sum.freeIndices()) {
      row = candidate;
      if (!isSameSize(row.bound(), key.bound()) || typicalValue(row.bound(), program) <= 2 * kChunk)
        continue;
      Separation separation(definitions, row, key, names);
      if (std::optional<Parts> parts = separation.of(sum.body()); parts && isCheaper(sum, *parts)) {
        explain(program) << "'" << owner.name() << "' sums over '" << key.label() << "' in chunks of "
                         << kChunk << ", and carries the total of those before as a recurrence";
        return inChunks(sum, *parts, separation.distance());
      }
    }
    return sum;
  }

private:
  Exprs totalIndicesOf(const Parts &parts) const {
    Expr all = productOf(parts.ofKey, context);
    if (parts.keyExponent)
      all = Expr::apply(Kind::Mul, {all, parts.keyExponent});
    for (auto [base, exponent] : parts.powers)
      all = Expr::apply(Kind::Mul, {all, base ? Expr::apply(Kind::Pow, {base, exponent}) : exponent});
    // The columns come last, where they are contiguous.
    Exprs indices =
        freeIndicesInOrder(all, llvm::to_vector(llvm::concat<const Expr>(
                                    ArrayRef(owner.indices).drop_back(!owner.indices.empty()), parts.inner)));
    llvm::erase_if(indices, [&](Expr index) { return index == key || index.label() == "%distance"; });
    return indices;
  }

  bool isCheaper(Expr sum, const Parts &parts) const {
    const double length = typicalVolume(row, program), points = typicalVolume(sum.freeIndices(), program);
    const double total = typicalVolume(totalIndicesOf(parts), program);
    const double chunked = points * (kChunk + typicalVolume(parts.inner, program)) +
                           total * length * (1 + kCostOfTotal / kChunk);
    return chunked < points * length / 2;
  }

  Expr define(StringRef suffix, ArrayRef<Expr> order, Expr value) {
    return definitions.define(owner.name() + suffix, freeIndicesInOrder(value, order), value, owner.location);
  }

  /// The term of one chunk, with what joins the row and the key opened, so that it has their new indices.
  Expr withinChunk(Expr expr, Expr first, Expr inRow, Expr inKey, bool isForward) {
    const Exprs from = {row, key}, to = {first + inRow, first + inKey};
    DenseMap<Expr, Expr> done;
    auto visit = [&](auto &self, Expr node) -> Expr {
      if (!node.dependsOn(row) || !node.dependsOn(key))
        return node;
      if (Expr known = done.lookup(node))
        return known;
      const Definition *definition = definitions.findRead(node);
      if (definition && insideCondition(node).asInteger() == 1)
        return done[node] = self(self, simplify(definition->at(node.subscripts())));
      return done[node] =
                 node.with(llvm::map_to_vector(node.operands(), [&](Expr e) { return self(self, e); }));
    };
    // Past the end a factor of the key may be NaN, and the mask is on another, or lets it through.
    Factors factors;
    for (const Factor &factor :
         factorsOf(visit(visit, expr), [&](Expr part) { return part.dependsOn(row) ? part : Expr(); })) {
      const bool isCovered = !factor.dependsOnAny(key) || (isForward && factor.mask.dependsOn(row));
      factors.push_back(isCovered ? factor : atKey(factor, to[1])[0]);
    }
    return simplify(substitute(maskedProductOf(factors, context), from, to));
  }

  /// Factors of the key at a position, which count only while that is in range.
  Factors atKey(ArrayRef<Factor> factors, Expr position) const {
    Factors moved;
    for (Factor factor : factors) {
      // A read gives 0 there by itself.
      const bool endsByItself =
          factor.value.is(Kind::Read) && !factor.divides &&
          llvm::is_contained(llvm::zip(factor.value.subscripts(), factor.value.tensor().shape()),
                             std::tuple(key, key.bound()));
      for (Expr *part : {&factor.value, &factor.mask})
        *part = simplify(substitute(*part, key, position));
      if (!endsByItself)
        factor.mask = both(factor.mask, less(position, key.bound()));
      moved.push_back(factor);
    }
    return moved;
  }

  Expr inChunks(Expr sum, const Parts &parts, Expr distance) {
    auto exp = [](Expr exponent) { return fold(Kind::Exp, exponent); };
    auto powersAt = [&](Expr apart) {
      Factors factors;
      for (auto [base, multiple] : parts.powers) {
        Expr exponent = simplify(substitute(multiple, distance, apart));
        factors.push_back(factorOf(base ? fold(Kind::Pow, {base, exponent}) : exp(exponent)));
      }
      return factors;
    };
    const Expr width = integerLike(row, kChunk), nothing = realLike(row, -INFINITY), zero = realLike(row, 0);
    const Expr chunk = Expr::index(names.fresh("chunk"), ceilDiv(row.bound(), kChunk)),
               first = chunk * kChunk;
    const Expr inRow = Expr::index(names.fresh(row.label() + "_in"), width),
               inKey = Expr::index(names.fresh(key.label() + "_in"), width);
    // In the recurrences `chunk` counts steps. This maps a step to its chunk, and back.
    const bool isForward = parts.direction > 0;
    const Expr turned = isForward ? chunk : chunk.bound() - 1 - chunk;
    const Expr hasPast = less(integerLike(chunk, 0), chunk), position = turned * kChunk + inKey;
    auto atRow = [&](Expr ofStep) { return simplify(substitute(ofStep, chunk, turned)); };
    Exprs order = owner.indices;
    if (Expr *place = llvm::find(order, row); place != order.end())
      order.insert(order.erase(place), {chunk, inRow});
    auto oneBack = [&](Expr read) { return substitute(read, chunk, chunk - 1); };
    auto leadingChunk = [&](Exprs indices) {
      indices.insert(indices.begin(), chunk);
      return indices;
    };

    const Expr edge = integerLike(row, isForward ? kChunk - 1 : 0), stride = width * parts.direction;
    Factors added = atKey(parts.ofKey, position), kept = powersAt(stride),
            past = powersAt(inRow - edge + stride), weights = powersAt(edge - inKey);
    if (parts.rowExponent || parts.keyExponent) {
      Expr exponent = parts.rowExponent ? substitute(parts.rowExponent, row, first + inRow) : zero;
      if (parts.keyExponent) {
        Expr own = where(less(position, key.bound()), simplify(substitute(parts.keyExponent, key, position)),
                         nothing);
        for (const Factor &factor : added)
          if (factor.isMasked() &&
              llvm::all_of(factor.mask.freeIndices(), [&](Expr index) { return own.dependsOn(index); }))
            own = where(factor.mask, own, nothing);
        Exprs indices = freeIndicesInOrder(own, order);
        llvm::erase(indices, inKey);
        Expr largest = definitions.defineRecurrence(
            owner.name() + "_largest", indices, chunk, Domain::Real, owner.location, [&](Expr before) {
              return maximum(where(hasPast, before, nothing), Expr::reduce(Kind::MaxOf, inKey, own));
            });
        Expr reference = where(equalTo(largest, nothing), zero, largest);
        weights.push_back(factorOf(exp(own - reference)));
        kept.push_back({exp(oneBack(largest) - reference), hasPast});
        exponent = exponent + atRow(oneBack(largest));
      }
      past.push_back(factorOf(exp(simplify(exponent))));
    }
    added.append(weights);

    const Exprs indices = leadingChunk(totalIndicesOf(parts));
    Expr total = definitions.defineRecurrence(
        owner.name() + "_total", indices, chunk, Domain::Real, owner.location, [&](Expr before) {
          return scaledBy(before, kept) + Expr::reduce(Kind::Sum, inKey, maskedProductOf(added, context));
        });

    for (Factor factor : parts.ofRow) {
      for (Expr *part : {&factor.value, &factor.mask})
        *part = simplify(substitute(*part, row, first + inRow));
      past.push_back(factor);
    }
    Factors inside = {factorOf(atRow(oneBack(total)))}, outside;
    for (const Factor &factor : past)
      (factor.dependsOnAny(parts.inner) ? inside : outside).push_back(factor);
    Expr earlier = maskedProductOf(inside, context);
    if (!parts.inner.empty())
      earlier = define("_past", order, Expr::reduce(Kind::Sum, parts.inner, earlier));
    Expr recent =
        define("_recent", order,
               Expr::reduce(Kind::Sum, inKey, withinChunk(sum.body(), first, inRow, inKey, isForward)));
    Expr whole = recent + where(atRow(hasPast), scaledBy(earlier, outside), zero);
    return simplify(substitute(define("_chunks", order, whole), {chunk, inRow},
                               {floorDiv(row, kChunk), modulo(row, kChunk)}));
  }

  Definitions &definitions;
  const Definition &owner;
  ProgramOp program;
  MLIRContext *context;
  Names names;
  Expr row, key;
};

} // namespace

LogicalResult chunkSums(ProgramOp program) {
  Definitions definitions(program);
  definitions.rewrite([&](const Definition &definition) {
    if (!definition.value.contains(Kind::Sum) || definitions.isRecurring(definition.tensor))
      return definition.value;
    Chunker chunker(definitions, definition, program);
    return rewriteNodes(definition.value, [&](Expr node) {
      return node.is(Kind::Sum) && node.domain() == Domain::Real && node.binders().size() == 1
                 ? chunker.rewrite(node)
                 : node;
    });
  });
  return success();
}

} // namespace nautilus

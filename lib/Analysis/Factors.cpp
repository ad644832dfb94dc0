#include "nautilus/Analysis/Factors.h"

#include "nautilus/Analysis/Magnitudes.h"
#include "nautilus/Analysis/Simplify.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace nautilus::fusion {

Factor factorOf(Expr value) { return {value, Expr::boolean(value.getContext(), true)}; }

Factors factorsOf(Expr expr, function_ref<Expr(Expr)> look) {
  Factors factors;
  // Products that share their operands would otherwise open into exponentially many factors.
  int fuel = 48;
  auto open = [&](auto &self, Factor factor) -> void {
    Expr node = look ? look(factor.value) : factor.value;
    if (!node || node.domain() != Domain::Real || --fuel < 0) {
      factors.push_back(factor);
      return;
    }
    auto part = [&](Expr value, bool inverts = false) {
      self(self, {value, factor.mask, factor.divides != inverts});
    };
    double power = node.is(Kind::Pow) ? node.operand(1).asReal().value_or(0) : 0;
    bool selects = node.is(Kind::Where) && !factor.divides && node.operand(0).domain() == Domain::Bool;
    if (node.is(Kind::Mul) && node.operand(1).asReal() == 1.0) {
      part(node.operand(0));
    } else if (node.is(Kind::Mul) || node.is(Kind::Div)) {
      part(node.operand(0));
      part(node.operand(1), node.is(Kind::Div));
    } else if (node.is(Kind::Neg)) {
      part(realLike(node, -1));
      part(node.operand(0));
    } else if (power == 3 || power == 4) {
      for (int n = 0; n < power; ++n)
        part(node.operand(0));
    } else if (selects && node.operand(2).asReal() == 0.0) {
      self(self, {node.operand(1), both(factor.mask, node.operand(0))});
    } else if (selects && node.operand(1).asReal() == 0.0) {
      self(self, {node.operand(2), both(factor.mask, negation(node.operand(0)))});
    } else if (node.asReal() != 1.0 || factor.isMasked()) {
      factors.push_back({node, factor.mask, factor.divides});
    }
  };
  open(open, factorOf(expr));
  return factors;
}

static Expr jointMask(ArrayRef<Factor> factors, MLIRContext *context) {
  llvm::SetVector<Expr> conjuncts;
  for (const Factor &factor : factors)
    conjuncts.insert_range(conjunctsOf(factor.mask));
  Expr mask = Expr::boolean(context, true);
  for (Expr conjunct : conjuncts)
    mask = both(mask, conjunct);
  return mask;
}

static Expr unmaskedProduct(ArrayRef<Factor> factors, MLIRContext *context) {
  Expr above = Expr::real(context, 1);
  for (const Factor &factor : factors)
    if (!factor.divides)
      above = above * factor.value;
  for (const Factor &factor : factors)
    if (factor.divides)
      above = above / factor.value;
  return above;
}

Expr productOf(ArrayRef<Factor> factors, MLIRContext *context) {
  return where(jointMask(factors, context), unmaskedProduct(factors, context), Expr::real(context, 0));
}

Expr maskedProductOf(ArrayRef<Factor> factors, MLIRContext *context) {
  llvm::SmallMapVector<Expr, Factors, 2> byMask;
  for (const Factor &factor : factors)
    byMask[factor.mask].push_back(factor);
  Expr product = Expr::real(context, 1);
  for (const Factors &group : llvm::make_second_range(byMask))
    product = product * productOf(group, context);
  return product;
}

Expr scaledBy(Expr value, ArrayRef<Factor> factors) {
  MLIRContext *context = value.getContext();
  return where(jointMask(factors, context), value * unmaskedProduct(factors, context), realLike(value, 0));
}

std::optional<Sides> sidesOf(ArrayRef<Factor> factors, ArrayRef<Expr> binders, const Variation &variation,
                             ProgramOp program) {
  SmallVector<Exprs> along;
  llvm::SetVector<Expr> candidates;
  for (const Factor &factor : factors) {
    along.push_back(variation.of(Expr::apply(Kind::Mul, {factor.value, factor.mask})));
    if (factor.dependsOnAny(binders))
      candidates.insert_range(along.back());
  }
  candidates.set_subtract(binders);

  Sides sides;
  double best = 0;
  auto reuse = [&](Expr index) { return std::min(typicalVolume(index, program), 128.0); };
  for (auto [position, row] : llvm::enumerate(candidates)) {
    for (Expr column : candidates.getArrayRef().drop_front(position + 1)) {
      auto hasBoth = [&](const Exprs &of) {
        return llvm::is_contained(of, row) && llvm::is_contained(of, column);
      };
      if (row.bound().asInteger() == 1 || column.bound().asInteger() == 1 || llvm::any_of(along, hasBoth) ||
          reuse(row) * reuse(column) <= best)
        continue;
      best = reuse(row) * reuse(column);
      sides.row = row;
      sides.column = column;
    }
  }
  if (!sides.row)
    return std::nullopt;

  DenseSet<Expr> leftIndices, rightIndices;
  SmallVector<size_t> undecided;
  for (auto [position, factor] : llvm::enumerate(factors)) {
    bool isLeft = llvm::is_contained(along[position], sides.row);
    if (!isLeft && !llvm::is_contained(along[position], sides.column)) {
      undecided.push_back(position);
      continue;
    }
    (isLeft ? sides.left : sides.right).push_back(factor);
    (isLeft ? leftIndices : rightIndices).insert_range(along[position]);
  }
  // The others go where they add no index, and else to a side that has to be computed anyway.
  auto isBare = [](const Factors &side) {
    return side.size() == 1 && side[0].value.is(Kind::Read) && !side[0].isMasked() && !side[0].divides;
  };
  for (size_t position : undecided) {
    auto burden = [&](const Factors &side, const DenseSet<Expr> &indices) {
      return std::pair(llvm::count_if(along[position], [&](Expr i) { return !indices.contains(i); }),
                       isBare(side));
    };
    bool isLeft = burden(sides.left, leftIndices) <= burden(sides.right, rightIndices);
    (isLeft ? sides.left : sides.right).push_back(factors[position]);
  }
  return sides;
}

void forEachSum(const Loop &loop, function_ref<void(ArrayRef<Expr>, Expr)> visit) {
  DenseSet<Expr> seen;
  for (const State &state : loop.states) {
    forEachNode(Expr::reduce(state.reduction, loop.indices, state.term), [&](Expr node) {
      if (node.is(Kind::Sum) && node.domain() == Domain::Real && seen.insert(node).second)
        visit(node.binders(), node.body());
    });
  }
}

Expr dropCasts(Expr root, function_ref<bool(Expr)> unwanted) {
  DenseMap<Expr, Expr> done;
  auto visit = [&](auto &self, Expr node) -> Expr {
    if (!node.contains(Kind::Cast) || node.is(Kind::Exact) || node.kind() <= Kind::Tensor)
      return node;
    if (Expr known = done.lookup(node))
      return known;
    Expr result = node.with(llvm::map_to_vector(node.operands(), [&](Expr e) { return self(self, e); }));
    if (isOptionalCast(node) && unwanted(node))
      result = promote(result.operand(0), Domain::Real);
    return done[node] = result;
  };
  return visit(visit, root);
}

/// Whether all that varies under a cast is one narrow value, which needs no rounding.
static bool scalesNarrowValue(Expr cast, ArrayRef<Expr> binders) {
  Factors factors = factorsOf(cast.operand(0));
  size_t count = factors.size();
  llvm::erase_if(factors, [&](const Factor &factor) { return !factor.dependsOnAny(binders); });
  if (count == 1 || factors.size() != 1 || factors[0].divides)
    return false;
  Expr value = factors[0].value;
  return (value.is(Kind::Read) || value.is(Kind::Cast)) &&
         (value.element() == cast.element() || bytesOf(value.element()) == 1);
}

bool mayBeHuge(const Factor &factor, const Kernel &kernel) {
  Expr value = factor.value;
  while (value.is(Kind::Cast) || value.is(Kind::Exact))
    value = value.operand(0);
  if (value.is(Kind::Read))
    return llvm::is_contained(kernel.hugeInputs, value.tensor());
  return (isExponential(value) || value.is(Kind::Expm1) || value.is(Kind::Pow)) &&
         (factor.divides || !magnitudeOf(value, kernel).isWithin(0x1p20));
}

Hoisted hoistFactors(Expr body, ArrayRef<Expr> binders, const Kernel &kernel, ProgramOp program) {
  if (body.domain() != Domain::Real)
    return {{}, body};
  Factors factors = factorsOf(body, [&](Expr part) -> Expr {
    if (!dependsOnAny(part, binders))
      return {};
    return isOptionalCast(part) && scalesNarrowValue(part, binders) ? part.operand(0) : part;
  });

  // Inputs are promised up to 2^20, so five of them leave room for the sum; an exponential may leave none.
  int large = 0;
  for (const Factor &factor : factors) {
    if (!dependsOnAny(factor.value, binders) ||
        (!factor.divides && magnitudeOf(factor.value, kernel).isWithin(1)))
      continue;
    large += mayBeHuge(factor, kernel) ? 6 : 1;
  }

  Factors outer, inner;
  for (const Factor &factor : factors) {
    double size = std::abs(factor.value.asReal().value_or(0));
    bool isPlainNumber = size > 0 && std::isfinite(size);
    if (large > 5 || dependsOnAny(factor.value, binders) || (factor.isMasked() && !isPlainNumber)) {
      inner.push_back(factor);
      continue;
    }
    // Over no elements the sum is 0, whatever it would be multiplied by.
    Expr mask = isPlainNumber ? Expr::boolean(body.getContext(), true) : hasPoints(binders, program);
    if (factor.value.asReal() != 1.0)
      outer.push_back({factor.value, mask, factor.divides});
    if (factor.isMasked())
      inner.push_back({realLike(body, 1), factor.mask});
  }
  if (outer.empty())
    return {{}, body};
  return {outer, maskedProductOf(inner, body.getContext())};
}

} // namespace nautilus::fusion

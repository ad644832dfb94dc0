#include "nautilus/Analysis/Separability.h"

#include "nautilus/Analysis/Magnitudes.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Analysis/Ranges.h"
#include "nautilus/Analysis/Simplify.h"

#include <map>

using namespace mlir;

namespace nautilus::fusion {

std::string briefly(Expr expr) {
  Expr dots = Expr::size(expr.getContext(), "...");
  Expr shortened =
      expr.treeSize() <= 24 || !expr.contains(Kind::State)
          ? expr
          : rewriteNodes(expr, [&](Expr node) { return isReduction(node.kind()) ? dots : node; });
  return shortened.treeSize() <= 160 ? toString(shortened) : (nameOf(expr.kind()) + "(...)").str();
}

static Expr replaceNode(Expr root, Expr from, Expr to) {
  return rewriteNodes(root, [&](Expr node) { return node == from ? to : node; });
}

/// The repair of a selection: what was gathered stays while the extreme does.
static Expr selectionRepair(const State &state, const Loop &loop) {
  Expr term = state.term;
  if (!term.is(Kind::Where))
    return {};
  Expr condition = term.operand(0), chosen = term.operand(1), other = term.operand(2);
  Expr hit = condition.is(Kind::Or) ? condition.operand(0) : condition;
  bool isNeutral = other.asReal() == identityOf(state.reduction, term.domain(), term.getContext()).asReal() ||
                   (state.reduction == Kind::MinOf && isProvablyLessEqual(chosen, other)) ||
                   (state.reduction == Kind::MaxOf && isProvablyLessEqual(other, chosen));
  if (!hit.is(Kind::Equal) || !isNeutral || dependsOnAny(other, loop.indices) ||
      other.contains(Kind::State) ||
      llvm::any_of(statesOf(chosen), [&](Expr read) { return loop.find(read); }))
    return {};
  for (size_t side = 0; side < 2; ++side) {
    const State *extreme = loop.find(hit.operand(side));
    Expr u = hit.operand(1 - side);
    if (!extreme || extreme->term != u || extreme->repair ||
        (extreme->reduction != Kind::MaxOf && extreme->reduction != Kind::MinOf))
      continue;
    if (condition == hit || condition.operand(1) == negation(equalTo(u, u)))
      return where(replaceNode(condition, u, previousOf(extreme->value)), previousOf(state.value), other);
  }
  return {};
}

bool selectsExtreme(const State &state, const Loop &loop) { return bool(selectionRepair(state, loop)); }

namespace {

constexpr int kHighestDegree = 4;
constexpr int kMostSummands = 4;

/// An exponential `function(scale * (u + f(r)))` around the maximum of u.
struct Exponential {
  Expr u, maximum;
  Factor term;
  Expr repair, correction;
  bool takesMask = false;
};

/// A factor `v + f(r)`, as `centred + correction`. `drift` is what `centred` gains as its reference moves.
struct Linear {
  Expr written, mask;
  int degree = 0;
  Expr centred, drift, correction;
};

using Powers = SmallVector<int, kHighestDegree>;

class Derivation {
public:
  Derivation(const State &state, const Loop &loop, const Kernel &kernel, Names &names, ProgramOp program)
      : loop(loop), wanted(state), kernel(kernel), variation(kernel), names(names), program(program),
        context(program.getContext()) {}

  /// The sum of `term` times `outer`, or null.
  Expr sum(Expr term, ArrayRef<Factor> outer) {
    // An f16 cast is kept where it is all that lets a matrix product take an operand in f16.
    bool isProduct = deviceOf(program).gpu && sidesOf(factorsOf(term), loop.indices, variation, program);
    term = dropCasts(term, [&](Expr cast) {
      return readsLoop(cast) &&
             (!isProduct || cast.element() == Element::BF16 || staysBounded(cast.operand(0)));
    });
    return sumOfProduct(openAll(expandLogarithms(term)), Factors(outer));
  }

  Loop loop;
  std::string obstacle;

private:
  bool varies(Expr expr) const { return dependsOnAny(expr, loop.indices); }
  bool readsLoop(Expr expr) {
    if (!expr.contains(Kind::State))
      return false;
    if (auto found = reading.find(expr); found != reading.end())
      return found->second;
    bool reads = loop.find(expr) || llvm::any_of(expr.operands(), [&](Expr e) { return readsLoop(e); });
    return reading[expr] = reads;
  }
  bool isMixed(Expr expr) { return varies(expr) && readsLoop(expr); }
  Expr real(double value) const { return Expr::real(context, value); }

  Expr fail(Expr culprit, StringRef why) {
    obstacle = briefly(culprit) + " " + why.str();
    return {};
  }

  Factors open(Expr expr) {
    return factorsOf(expr, [&](Expr part) { return isMixed(part) ? part : Expr(); });
  }

  Factors openAll(Expr expr) const {
    return factorsOf(expr, [&](Expr part) { return varies(part) ? part : Expr(); });
  }

  /// Whether what remains of an expression in the loop would be at most 1.
  bool staysBounded(Expr expr, int depth = 0) {
    auto look = [&](Expr part) {
      return !varies(part) ? Expr() : isOptionalCast(part) ? part.operand(0) : part;
    };
    return llvm::all_of(factorsOf(expr, look), [&](const Factor &factor) {
      Expr value = factor.value;
      if (isMixed(value) && (value.is(Kind::Add) || value.is(Kind::Sub)))
        return depth < 2 && staysBounded(value.operand(0), depth + 1) &&
               staysBounded(value.operand(1), depth + 1);
      return !varies(value) || isExponential(value) || magnitudeOf(value, kernel).isWithin(1);
    });
  }

  Expr before(Expr expr) const {
    return rewriteNodes(expr, [&](Expr node) { return loop.find(node) ? previousOf(node) : node; });
  }

  /// The state with this term, which is added unless the loop has it. `repair` gets its Previous.
  Expr carry(const Twine &suffix, Kind reduction, Expr term, function_ref<Expr(Expr)> repair = nullptr) {
    for (const State &state : loop.states)
      if (state.reduction == reduction && state.term == term)
        return state.value;
    bool isWanted = suffix.isTriviallyEmpty() && !std::exchange(isNameTaken, true);
    Expr value = Expr::state(context, isWanted ? wanted.name().str() : names.fresh(wanted.name() + suffix),
                             term.domain());
    Expr repaired = repair ? repair(previousOf(value)) : Expr();
    loop.states.push_back({value, reduction, term, repaired == previousOf(value) ? Expr() : repaired});
    variation.add(loop.states.back(), loop);
    return value;
  }

  /// log(exp(a) / b) is a - log(b).
  Expr expandLogarithms(Expr term) {
    return rewriteNodes(term, [&](Expr node) {
      if ((!node.is(Kind::Log) && !node.is(Kind::Log2)) || !isMixed(node))
        return node;
      Expr sum = real(0);
      Factors rest;
      for (const Factor &factor : open(node.operand(0))) {
        Expr value = factor.value;
        if (factor.isMasked() || (isMixed(value) && !isExponential(value)))
          return node;
        if (!isExponential(value)) {
          rest.push_back(factor);
          continue;
        }
        double ofBase = evaluateReal(node.kind(), evaluateReal(value.kind(), 1.0));
        Expr logarithm = value.operand(0) * real(value.is(Kind::Exp) == node.is(Kind::Log) ? 1 : ofBase);
        sum = factor.divides ? sum - logarithm : sum + logarithm;
      }
      // What is left has the sign of the whole, so its logarithm exists if the whole's does.
      return sum + fold(node.kind(), productOf(rest, context));
    });
  }

  /// Rebuilds a sum from its summands: `onVarying` gets those that vary, and `onFixed` the others. It is null
  /// if a summand both varies and reads the loop.
  Expr mapSummands(Expr expr, function_ref<Expr(Expr)> onVarying, function_ref<Expr(Expr)> onFixed) {
    int fuel = 64;
    auto map = [&](auto &self, Expr node) -> Expr {
      if (!isMixed(node))
        return varies(node) ? onVarying(node) : onFixed(node);
      if (node.domain() != Domain::Real || --fuel < 0)
        return {};
      if (Multiple multiple = multipleOf(node); multiple.rest != node) {
        Expr rest = self(self, multiple.rest);
        return !rest ? rest : multiple.coefficient == -1 ? -rest : rest * real(multiple.coefficient);
      }
      if (!node.is(Kind::Add) && !node.is(Kind::Sub))
        return {};
      Expr a = self(self, node.operand(0)), b = self(self, node.operand(1));
      if (!a || !b)
        return {};
      return a.asReal() == 0.0 && node.is(Kind::Sub) ? -b : fold(node.kind(), {a, b});
    };
    return map(map, expr);
  }

  Expr varyingPart(Expr expr) {
    return mapSummands(expr, [](Expr v) { return promote(v, Domain::Real); }, [&](Expr) { return real(0); });
  }

  std::optional<Exponential> exponentialOf(const Factor &factor) {
    Factors scales;
    Expr argument = factor.value.operand(0), offset;
    for (const Factor &part : isMixed(argument) ? open(argument) : Factors{factorOf(argument)}) {
      if (part.isMasked() || (varies(part.value) ? offset || part.divides : readsLoop(part.value)))
        return std::nullopt;
      varies(part.value) ? void(offset = part.value) : scales.push_back(part);
    }
    Expr written = offset ? varyingPart(offset) : Expr();
    if (!written)
      return std::nullopt;

    // The scale stays outside the difference, where it adds no rounding error; its sign goes inside.
    Expr scale = productOf(scales, context);
    Magnitude range = magnitudeOf(scale, kernel);
    bool isPositive = range.low > 0 || range.high < 0;
    Expr sign = range.low >= 0 ? real(1) : where(less(scale, real(0)), real(-1), real(1));
    if (range.low < 0)
      scale = fold(Kind::Abs, scale);
    auto function = [&](Expr difference) { return fold(factor.value.kind(), difference * scale); };

    Expr fixed = mapSummands(offset, [&](Expr) { return real(0); }, [](Expr f) { return f; }) * sign;
    auto cancels = [&](Expr other) {
      Multiple a = multipleOf(fixed), b = multipleOf(other);
      return isPositive && a.rest == b.rest && a.coefficient == -b.coefficient;
    };

    // A mask goes into u as -inf, unless the term as written is taken around the maximum of all of u.
    Exponential result;
    Expr whole = maximumOf(written * sign, loop);
    result.takesMask = !whole || !(cancels(whole) || cancels(guarded(whole)));
    result.u = result.takesMask ? where(factor.mask, written * sign, real(-INFINITY)) : written * sign;
    result.maximum = maximumOf(result.u, loop);
    if (!result.maximum)
      result.maximum = carry("_max", Kind::MaxOf, result.u);
    Expr reference = guarded(result.maximum), old = before(result.maximum);
    result.term = factorOf(function(result.u - reference));
    result.repair = function(old - reference);
    // A scale of 0 would turn -inf into NaN.
    if (!isPositive || !result.takesMask)
      result.term.mask = factor.mask;
    if (!isPositive)
      result.repair = where(equalTo(old, real(-INFINITY)), real(0), result.repair);

    // The argument as it is written, at the maximum: that keeps its order of summation.
    Expr atMaximum = mapSummands(
        offset, [&](Expr v) { return v == written ? result.maximum * sign : Expr(); },
        [](Expr f) { return f; });
    result.correction = function(atMaximum ? atMaximum * sign : result.maximum + fixed);
    if (cancels(reference))
      result.correction = real(1);
    else if (cancels(result.maximum))
      result.correction = where(equalTo(result.maximum, real(-INFINITY)), real(NAN), real(1));
    return result;
  }

  /// The running mean of `v`, weighted as the sum weights it; 0 while there is none.
  Expr meanOf(Expr v, ArrayRef<Factor> weights, ArrayRef<Exponential> exponentials, Expr rescale) {
    Factors kept;
    DenseSet<Expr> along(llvm::from_range, variation.of(v));
    along.insert_range(loop.indices);
    for (const Exponential &exponential : exponentials) {
      kept.push_back(exponential.term);
      along.insert_range(variation.of(exponential.term.value));
    }
    for (Factor weight : weights) {
      // One with an index of its own is the other side of a matrix product, and is left out of the mean.
      if (!llvm::all_of(variation.of(weight.value), [&](Expr index) { return along.contains(index); }))
        weight = {real(1), weight.mask};
      else if (magnitudeOf(weight.value, kernel).low < 0)
        weight.value = fold(Kind::Abs, promote(weight.value, Domain::Real));
      kept.push_back(weight);
    }
    auto repair = [&](Expr previous) { return previous * rescale; };
    Expr weight = carry("_weight", Kind::Sum, productOf(kept, context), repair);
    kept.push_back(factorOf(v));
    Expr mean = carry("_total", Kind::Sum, productOf(kept, context), repair) / weight;
    return where(less(fold(Kind::Abs, mean), real(INFINITY)), mean, real(0));
  }

  void centre(Linear &linear, ArrayRef<Factor> weights, ArrayRef<Exponential> exponentials, Expr rescale) {
    auto referenceOf = [&](Expr v) {
      for (const Exponential &exponential : exponentials)
        if (exponential.u == v || exponential.u == where(linear.mask, v, real(-INFINITY)))
          return guarded(exponential.maximum);
      return meanOf(v, weights, exponentials, rescale);
    };
    auto zero = [&](Expr) { return real(0); };
    linear.centred = mapSummands(linear.written, [&](Expr v) { return v - referenceOf(v); }, zero);
    linear.drift =
        mapSummands(linear.written, [&](Expr v) { return before(referenceOf(v)) - referenceOf(v); }, zero);
    linear.correction = mapSummands(linear.written, referenceOf, [](Expr f) { return f; });
  }

  /// Visits all powers up to `highest`, the lower ones first.
  static void forEachPowers(const Powers &highest, function_ref<void(const Powers &)> visit) {
    Powers powers(highest.size(), 0);
    size_t digit = 0;
    do {
      visit(powers);
      for (digit = 0; digit < powers.size() && ++powers[digit] > highest[digit]; ++digit)
        powers[digit] = 0;
    } while (digit < powers.size());
  }

  /// The moment of these powers once each linear factor has gained its shift, by the binomial theorem.
  Expr shifted(const Powers &powers, ArrayRef<Expr> shifts, function_ref<Expr(const Powers &)> moment) {
    Expr sum = real(0);
    forEachPowers(powers, [&](const Powers &lower) {
      // The moment is multiplied first, so that one of 0 survives any shift.
      Expr term = moment(lower);
      double binomial = 1;
      for (auto [n, k, shift] : llvm::zip_equal(powers, lower, shifts)) {
        for (int step = 0; step < n - k; ++step) {
          term = term * shift;
          binomial = binomial * (n - step) / (step + 1);
        }
      }
      sum = term * real(binomial) + sum;
    });
    return sum;
  }

  /// b * (x + y) as b * x + b * y. Each summand is a rounded product already, so no more is lost.
  Expr distribute(const Factors &factors, size_t position, ArrayRef<Factor> outer) {
    Expr sum = factors[position].value, parts[2];
    if (++summands == kMostSummands)
      return fail(sum, "has too many summands");
    for (size_t side = 0; side < 2; ++side) {
      Factors product = factors;
      product.erase(product.begin() + position);
      for (Factor factor : openAll(promote(sum.operand(side), Domain::Real))) {
        factor.mask = both(factors[position].mask, factor.mask);
        product.push_back(factor);
      }
      product.push_back({real(1), factors[position].mask});
      if (!(parts[side] = sumOfProduct(product, {})))
        return {};
    }
    return scaledBy(fold(sum.kind(), parts), outer);
  }

  Expr sumOfProduct(Factors factors, Factors outer) {
    auto isSum = [&](const Factor &factor) {
      return isMixed(factor.value) && !factor.divides && factor.value.domain() == Domain::Real &&
             (factor.value.is(Kind::Add) || factor.value.is(Kind::Sub));
    };
    if (const Factor *sum = llvm::find_if(factors, isSum);
        llvm::count_if(factors, isSum) == 1 && !varyingPart(sum->value))
      return distribute(factors, sum - factors.begin(), outer);

    for (Factor &factor : factors) {
      Exprs conjuncts = conjunctsOf(std::exchange(factor.mask, Expr::boolean(context, true)));
      for (Expr conjunct : conjuncts) {
        if (isMixed(conjunct))
          return fail(conjunct, "changes as the loop runs");
        if (readsLoop(conjunct))
          outer.push_back({real(1), conjunct});
        else
          factor.mask = both(factor.mask, conjunct);
      }
    }

    Factors weights, corrections;
    SmallVector<Exponential> exponentials;
    SmallVector<Linear> linears;
    DenseMap<Expr, Expr> maximumUnder;
    int degree = 0;
    for (const Factor &factor : factors) {
      Expr value = factor.value;
      if (!varies(value) && (readsLoop(value) || (!factor.isMasked() && value.asReal() != 1.0))) {
        corrections.push_back(factor);
        weights.push_back({real(1), factor.mask});
      } else if (isExponential(value) && varies(value) && !factor.divides &&
                 (readsLoop(value) || mayBeHuge(factor, kernel))) {
        std::optional<Exponential> exponential = exponentialOf(factor);
        if (!exponential)
          return fail(value, "is no exponential of a difference");
        exponentials.push_back(*exponential);
        if (exponential->correction.asReal() != 1.0)
          corrections.push_back({exponential->correction, factor.mask});
        if (exponential->takesMask)
          maximumUnder[factor.mask] = exponential->maximum;
      } else if (!readsLoop(value)) {
        if (varies(value) && mayBeHuge(factor, kernel))
          return fail(value, "could overflow the sum without the factors that balance it");
        weights.push_back(factor);
      } else if (isSum(factor) && varyingPart(value) && ++degree <= kHighestDegree) {
        Linear *same = llvm::find_if(linears, [&](const Linear &other) { return other.written == value; });
        ++(same == linears.end() ? linears.emplace_back(Linear{value, factor.mask}) : *same).degree;
        weights.push_back({real(1), factor.mask});
      } else {
        return fail(value, "is neither an exponential nor a polynomial in it");
      }
    }
    // An exponential has taken its mask in, as -inf.
    llvm::erase_if(weights, [&](const Factor &weight) {
      return weight.value.asReal() == 1.0 &&
             (!weight.isMasked() || (linears.empty() && maximumUnder.contains(weight.mask)));
    });

    Expr rescale = real(1);
    for (const Exponential &exponential : exponentials)
      rescale = rescale * exponential.repair;
    Powers highest;
    Exprs drifts, finalShifts;
    for (Linear &linear : linears) {
      centre(linear, weights, exponentials, rescale);
      highest.push_back(linear.degree);
      drifts.push_back(linear.drift);
      finalShifts.push_back(linear.correction);
    }

    std::map<Powers, Expr> moments;
    forEachPowers(highest, [&](const Powers &powers) {
      Factors product = llvm::map_to_vector(exponentials, [](const Exponential &e) { return e.term; });
      llvm::append_range(product, weights);
      for (auto [linear, power] : llvm::zip_equal(linears, powers))
        product.append(power, {linear.centred, linear.mask});
      auto repair = [&](Expr previous) {
        auto old = [&](const Powers &lower) {
          return lower == powers ? previous : previousOf(moments[lower]);
        };
        return shifted(powers, drifts, old) * rescale;
      };
      Expr term = maskedProductOf(product, context);
      moments[powers] = carry(powers == highest ? Twine() : Twine("_moment"), Kind::Sum, term, repair);
    });

    // A correction may be infinite where no term is left; then the sum is 0.
    for (const Linear &linear : linears)
      corrections.push_back({real(1), linear.mask});
    for (Factor &correction : corrections) {
      if (!correction.isMasked())
        correction.mask = hasPoints(loop.indices, program);
      else if (Expr maximum = maximumUnder.lookup(correction.mask))
        correction.mask = negation(equalTo(maximum, real(-INFINITY)));
      else
        correction.mask = carry("_any", Kind::Any, correction.mask);
    }
    llvm::append_range(corrections, outer);
    return scaledBy(shifted(highest, finalShifts, [&](const Powers &lower) { return moments[lower]; }),
                    corrections);
  }

  const State &wanted;
  const Kernel &kernel;
  Variation variation;
  Names &names;
  ProgramOp program;
  MLIRContext *context;
  DenseMap<Expr, bool> reading;
  bool isNameTaken = false;
  int summands = 0;
};

} // namespace

RollingUpdate deriveRollingUpdate(const State &state, ArrayRef<Factor> outer, const Loop &loop,
                                  const Kernel &kernel, Names &names, ProgramOp program) {
  if (Expr repair = selectionRepair(state, loop)) {
    RollingUpdate update{loop, outer.empty() ? state.value : scaledBy(state.value, outer)};
    update.loop.states.push_back({state.value, state.reduction, state.term, repair});
    return update;
  }
  if (state.reduction != Kind::Sum || state.value.domain() != Domain::Real)
    return {loop, {}, "only a real sum, or a selection of the extreme, can be corrected"};
  Derivation derivation(state, loop, kernel, names, program);
  Expr value = derivation.sum(state.term, outer);
  return {derivation.loop, value, derivation.obstacle};
}

} // namespace nautilus::fusion

#include "Leeway.h"
#include "Plan.h"
#include "StrayReads.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <numbers>
#include <random>

using namespace mlir;

namespace nautilus::reference {

static auto linesOf(SpecOp spec, bool examples) {
  return llvm::make_filter_range(spec.getBody()->getOps<DefineOp>(),
                                 [=](DefineOp line) { return line.getExample() == examples; });
}

static LogicalResult checkSizes(SpecOp spec, DictionaryAttr sizes) {
  for (NamedAttribute size :
       llvm::concat<const NamedAttribute>(spec.getStaticSizes(), spec.getDynamicSizes()))
    if (!sizes.getAs<IntegerAttr>(size.getName()))
      return emitError(spec.getLoc()) << "the size '" << size.getName().strref() << "' has no value";
  return success();
}

static LogicalResult checkMemory(SpecOp spec, double bytes) {
  if (bytes <= kMostBytes)
    return success();
  return emitError(spec.getLoc()) << llvm::formatv("the reference would need {0:f1} GiB at these sizes, and "
                                                   "its limit is {1} GiB; use smaller sizes",
                                                   bytes / (1 << 30), kMostBytes >> 30);
}

static LogicalResult checkInput(SpecOp spec, Expr parameter, DictionaryAttr sizes, const Inputs &inputs) {
  auto found = inputs.find(std::string_view(parameter.label()));
  if (found != inputs.end() && found->second.element == parameter.element() &&
      found->second.shape == shapeOf(parameter, sizes) &&
      found->second.size() == elementsOf(parameter, sizes))
    return success();
  return emitError(spec.getLoc()) << "the input '" << parameter.label()
                                  << "' is missing, or has another type or shape";
}

static double inputBytes(SpecOp spec, DictionaryAttr sizes) {
  double bytes = 0;
  for (Expr parameter : exprsOf(spec.getParameters()))
    bytes += sizeof(double) * elementsOf(parameter, sizes);
  return bytes;
}

static void addLine(Plan &plan, DefineOp line, Expr value) {
  SmallVector<Expr> indices = exprsOf(line.getIndices());
  if (line.getSubscripts())
    plan.update(line.getTensor(), indices, exprsOf(line.getSubscriptsAttr()), value);
  else if (line.getAlong())
    plan.recur(line.getTensor(), indices, line.getAlongAttr(), value);
  else
    plan.define(line.getTensor(), indices, value);
}

/// `strayCounts` gets the scalars that count stray reads.
static Plan planAsWritten(SpecOp spec, DictionaryAttr sizes, SmallVectorImpl<Expr> &strayCounts) {
  Plan plan(sizes);
  for (DefineOp line : linesOf(spec, false)) {
    addLine(plan, line, line.getValue());
    if (Expr count = countStrayReads(line.getValue()))
      strayCounts.push_back(plan.defineScalar(count));
  }
  SmallVector<Expr> kept = exprsOf(spec.getOutputs());
  kept.append(strayCounts);
  plan.finish(kept);
  return plan;
}

Work estimateWork(SpecOp spec, DictionaryAttr sizes) {
  SmallVector<Expr> strayCounts;
  Work work = planAsWritten(spec, sizes, strayCounts).work();
  double bytes = inputBytes(spec, sizes);
  return {work.operations + bytes, work.bytes + bytes};
}

static bool hasNan(const Array &array) {
  return llvm::any_of(array.reals, [](double value) { return std::isnan(value); });
}

static LogicalResult addSkippingMasked(SpecOp spec, DictionaryAttr sizes, const Inputs &inputs,
                                       MutableArrayRef<Result> results) {
  Plan plan(sizes);
  MaskedTermSkipper skipper;
  bool differs = false;
  for (DefineOp line : linesOf(spec, false)) {
    Expr value = skipper.rewrite(line.getTensor(), line.getValue());
    differs |= value != line.getValue();
    addLine(plan, line, value);
  }
  if (!differs)
    return success();
  SmallVector<Expr> outputs = exprsOf(spec.getOutputs());
  plan.finish(outputs);
  double held = inputBytes(spec, sizes);
  for (const Result &result : results)
    held += sizeof(double) * result.values.size();
  if (failed(checkMemory(spec, held + plan.work().bytes)))
    return failure();
  DenseMap<Expr, Array> arrays = plan.run(inputs);
  auto isSame = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (auto [output, result] : llvm::zip(outputs, results))
    if (Array &array = arrays[output]; array.integers != result.values.integers ||
                                       !std::ranges::equal(array.reals, result.values.reals, isSame))
      result.skippingMasked = std::move(array);
  return success();
}

FailureOr<Evaluation> evaluate(SpecOp spec, DictionaryAttr sizes, const Inputs &inputs) {
  if (failed(checkSizes(spec, sizes)))
    return failure();
  for (Expr parameter : exprsOf(spec.getParameters()))
    if (failed(checkInput(spec, parameter, sizes, inputs)))
      return failure();
  SmallVector<Expr> strayCounts;
  Plan plan = planAsWritten(spec, sizes, strayCounts);
  if (failed(checkMemory(spec, inputBytes(spec, sizes) + plan.work().bytes)))
    return failure();

  DenseMap<Expr, Array> arrays = plan.run(inputs);
  if (plan.collisions)
    emitWarning(spec.getLoc())
        << plan.collisions
        << " points of an update write an element that another does too; which of them stays is not promised";
  DenseSet<Expr> discontinuous = discontinuousTensors(spec);
  Evaluation evaluation;
  for (Expr count : strayCounts)
    evaluation.strayReads += arrays[count].integers[0];
  for (Expr output : exprsOf(spec.getOutputs()))
    evaluation.results.push_back(
        {output.label().str(), std::move(arrays[output]), {}, discontinuous.contains(output)});
  // A result can be finite and still have met a NaN, in a comparison or a cast to an integer.
  bool metNan =
      llvm::any_of(evaluation.results, [](const Result &result) { return hasNan(result.values); }) ||
      llvm::any_of(llvm::make_second_range(inputs), hasNan);
  if (metNan && failed(addSkippingMasked(spec, sizes, inputs, evaluation.results)))
    return failure();
  return evaluation;
}

/// The standard fixes this engine's output, but not that of its distributions.
static Array draw(Expr parameter, DictionaryAttr sizes, std::mt19937_64 &random) {
  Array array{parameter.element(), shapeOf(parameter, sizes)};
  auto count = static_cast<size_t>(elementsOf(parameter, sizes));
  if (!isReal(array.element)) {
    array.integers.resize(count);
    for (int64_t &value : array.integers)
      value = random() % (array.element == Element::I1 ? 2 : 100);
    return array;
  }
  auto uniform = [&] { return static_cast<double>((random() >> 11) + 1) * 0x1p-53; };
  array.reals.resize(count);
  for (size_t i = 0; i < count; i += 2) {
    double radius = std::sqrt(-2 * std::log(uniform())), angle = 2 * std::numbers::pi * uniform();
    array.reals[i] = roundToReal(radius * std::cos(angle), array.element);
    if (i + 1 < count)
      array.reals[i + 1] = roundToReal(radius * std::sin(angle), array.element);
  }
  return array;
}

FailureOr<Inputs> generateInputs(SpecOp spec, DictionaryAttr sizes, uint64_t seed, Inputs given) {
  if (failed(checkSizes(spec, sizes)) || failed(checkMemory(spec, inputBytes(spec, sizes))))
    return failure();
  Inputs inputs = std::move(given);
  DenseSet<Expr> drawn;
  for (auto [position, parameter] : llvm::enumerate(exprsOf(spec.getParameters()))) {
    if (!inputs.contains(std::string_view(parameter.label()))) {
      std::seed_seq seeds{seed, seed >> 32, uint64_t{position}};
      std::mt19937_64 random(seeds);
      inputs.emplace(parameter.label(), draw(parameter, sizes, random));
      drawn.insert(parameter);
    }
    if (failed(checkInput(spec, parameter, sizes, inputs)))
      return failure();
  }
  for (DefineOp line : linesOf(spec, true)) {
    Expr parameter = line.getTensor();
    if (!drawn.contains(parameter))
      continue;
    // Under another name, since the line reads the values that it replaces.
    Expr replacement = Expr::tensor(spec.getContext(), "#example", parameter.element(), parameter.shape());
    Plan plan(sizes);
    plan.define(replacement, exprsOf(line.getIndices()), Expr::cast(parameter.element(), line.getValue()));
    plan.finish(replacement);
    if (failed(checkMemory(spec, inputBytes(spec, sizes) + plan.work().bytes)))
      return failure();
    inputs[parameter.label().str()] = std::move(plan.run(inputs)[replacement]);
  }
  return inputs;
}

} // namespace nautilus::reference

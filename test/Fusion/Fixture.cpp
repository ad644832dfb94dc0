#include "Fixture.h"

#include "Evaluator.h"

#include "nautilus/Analysis/Definitions.h"
#include "nautilus/Compiler/Stages.h"
#include "nautilus/Dialect/Spec/SpecFile.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace nautilus::fusion {

size_t Fused::loops() const {
  size_t count = 0;
  for (const Kernel &kernel : kernels)
    count += kernel.loops.size();
  return count;
}

double Fused::workspaceBytes() const {
  double bytes = 0;
  for (const Kernel &kernel : kernels)
    for (const Store &store : kernel.stores)
      if (!llvm::is_contained(ProgramOp(program).getOutputs(), store.tensor))
        bytes += typicalBytes(store.tensor, program);
  return bytes;
}

FusionTest::FusionTest() { context.loadDialect<NautilusDialect, ScheduleDialect>(); }

/// Makes the plan's decision, if the step that is about to run would otherwise make or need it.
static void impose(Plan plan, StringRef step, ProgramOp program) {
  Builder builder(program.getContext());
  FusionAttr old = scheduleOf(program).getFusion();
  SmallVector<Attribute> list;
  if (plan == Plan::StoreEverything && step == "nautilus-choose-fusion") {
    Definitions definitions(program);
    for (const Definition &definition : definitions.all())
      if (definition.isPinned || !definitions.isRecurring(definition.tensor))
        list.push_back(builder.getStrArrayAttr(definition.name()));
    decide(program, FusionAttr::get(program.getContext(), builder.getArrayAttr(list), {}, {}));
  } else if (plan == Plan::OwnPasses && step == "nautilus-fuse-loops") {
    program.walk([&](StateOp state) { list.push_back(builder.getStringAttr(state.getState().label())); });
    decide(program, FusionAttr::get(program.getContext(), old.getStored(), builder.getArrayAttr(list), {}));
  } else if (plan == Plan::SplitEveryLoop && step == "nautilus-choose-splits") {
    NamedAttrList splits;
    for (const Kernel &kernel : kernelsOf(program))
      if (!kernel.steps)
        splits.append(kernel.name, builder.getI64ArrayAttr(SmallVector<int64_t>(kernel.loops.size(), 37)));
    decide(program, FusionAttr::get(program.getContext(), old.getStored(), {},
                                    splits.getDictionary(program.getContext())));
  }
}

Fused FusionTest::fuse(const std::string &text, const ProgramOptions &options, Plan plan) {
  messages.clear();
  Fused fused{parseSpecText(text, "t.mlir", &context)};
  if (!fused.module) {
    ADD_FAILURE() << messages << text;
    return fused;
  }
  fused.spec = *fused.module->getOps<SpecOp>().begin();
  auto builder = OpBuilder::atBlockEnd(fused.module->getBody());
  ProgramOp program = *prepare(builder, fused.spec, options);
  for (const Step &step : fusionSteps()) {
    impose(plan, step.name, program);
    if (failed(step.run(program)) || failed(verify(program)))
      return fused;
  }
  fused.program = program;
  fused.kernels = kernelsOf(program);
  return fused;
}

/// An element may be off by the tolerance times its own size and the result's typical one.
static testing::AssertionResult agrees(const reference::Array &actual, const reference::Result &result,
                                       double tolerance) {
  const reference::Array &expected = result.values;
  if (actual.shape != expected.shape || actual.integers != expected.integers)
    return testing::AssertionFailure() << result.name << " is " << testing::PrintToString(actual.integers)
                                       << ", not " << testing::PrintToString(expected.integers);
  double squares = 0;
  for (double value : expected.reals)
    squares += std::isfinite(value) ? value * value : 0;
  double typical = std::sqrt(squares / static_cast<double>(std::max<size_t>(1, expected.size())));
  for (auto [position, value] : llvm::enumerate(actual.reals)) {
    auto isNear = [&, value = value](double wanted) {
      if (!std::isfinite(wanted))
        return std::isnan(wanted) ? std::isnan(value) : value == wanted;
      return std::abs(value - wanted) <= tolerance * (std::abs(wanted) + typical) + tolerance * tolerance;
    };
    if (!isNear(expected.reals[position]) &&
        !(result.skippingMasked && isNear(result.skippingMasked->reals[position])))
      return testing::AssertionFailure()
             << result.name << "[" << position << "] is " << value << ", not " << expected.reals[position];
  }
  return testing::AssertionSuccess();
}

void FusionTest::expectRight(const Fused &fused, const SizeMap &overrides, double tolerance, unsigned seed) {
  ASSERT_TRUE(fused.program) << messages;
  EXPECT_FALSE(said("failed its numerical check")) << messages;
  DictionaryAttr sizes = *resolveSizes(fused.spec, overrides);
  reference::Inputs inputs = *reference::generateInputs(fused.spec, sizes, seed);
  reference::Evaluation expected = *reference::evaluate(fused.spec, sizes, inputs);
  reference::Inputs actual = evaluateKernels(fused.program, sizes, inputs, seed);
  for (const reference::Result &result : expected.results)
    EXPECT_TRUE(agrees(actual.at(result.name), result, tolerance))
        << "at " << testing::PrintToString(overrides);
}

void FusionTest::expectRightUnderAllPlans(const std::string &text, ArrayRef<SizeMap> cases,
                                          double tolerance) {
  SCOPED_TRACE(text);
  for (Plan plan : {Plan::Default, Plan::SplitEveryLoop, Plan::OwnPasses, Plan::StoreEverything}) {
    for (const char *target : {"cpu", "sm_90"}) {
      SCOPED_TRACE(testing::Message() << target << ", plan " << static_cast<int>(plan));
      Fused fused = fuse(text, {.target = target, .aligned = false}, plan);
      for (const SizeMap &sizes : cases)
        expectRight(fused, sizes, tolerance, 1 + static_cast<unsigned>(plan));
      if (HasFailure())
        return;
    }
  }
}

testing::AssertionResult FusionTest::said(StringRef part) const {
  if (StringRef(messages).contains(part))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected: " << part.str() << "\nbut got: " << messages;
}

} // namespace nautilus::fusion

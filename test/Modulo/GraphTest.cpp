// The orders that real loops get, on an H100 and on devices that differ from it in one rate.
#include "nautilus/Analysis/LoopGraph.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Dialect/Spec/SpecFile.h"
#include "nautilus/Scheduler/Modulo.h"
#include "nautilus/Transforms/Prepare.h"

#include "llvm/Support/MemoryBuffer.h"

#include <gtest/gtest.h>

using namespace mlir;

namespace nautilus {
namespace {

class Graph : public testing::Test {
protected:
  Graph()
      : quiet(&context,
              [](Diagnostic &it) { return success(it.getSeverity() == DiagnosticSeverity::Remark); }) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.loadAllAvailableDialects();
  }

  /// Compiles a spec of one kernel up to the choice of orders.
  void load(StringRef name, StringRef kernel, StringRef tiles) {
    auto file = llvm::MemoryBuffer::getFile("specs/" + name + ".mlir");
    ASSERT_TRUE(file);
    module = parseSpecText((*file)->getBuffer(), name, &context);
    std::string schedule = ("#schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = \"" + kernel +
                            "\", tiles = {" + tiles + "}>]>")
                               .str();
    OpBuilder builder = OpBuilder::atBlockEnd(module->getBody());
    program = prepare(builder, *module->getOps<SpecOp>().begin(),
                      {.target = "sm_90", .schedule = parseSchedule(schedule, "test", &context)})
                  .value_or(ProgramOp());
    ASSERT_TRUE(program);
    for (const Step &step : pipelineSteps(deviceOf(program))) {
      if (step.run == chooseOrders)
        break;
      ASSERT_TRUE(succeeded(step.run(program))) << step.name.str();
    }
  }

  tile::KernelOp kernel() { return *program.getOps<tile::KernelOp>().begin(); }
  RolesAttr roles() { return rolesOf(program, kernel().getSymName()); }
  LoopGraph graphOn(const GpuFacts &gpu) { return loopGraphsOf(kernel(), roles(), gpu).at(0); }

  static modulo::Order bestOf(const LoopGraph &graph) {
    return orderOf(graph.problem, solveByHeuristic(graph.problem));
  }
  static std::string spelledBestOf(const LoopGraph &graph) {
    return llvm::join(graph.spell(bestOf(graph)).getAsValueRange<StringAttr>(), " ");
  }
  static int64_t intervalOf(const LoopGraph &graph, const modulo::Order &order) {
    return timeOrder(graph.problem, order).value_or(modulo::Solution()).interval;
  }

  const GpuFacts h100 = findDevice("sm_90")->gpu.value_or(GpuFacts());
  MLIRContext context{MLIRContext::Threading::DISABLED};
  ScopedDiagnosticHandler quiet;
  OwningOpRef<ModuleOp> module;
  ProgramOp program;
};

TEST_F(Graph, AccumulatingProductsRunOnBackToBack) {
  ASSERT_NO_FATAL_FAILURE(load("siblings", "y", "i = 128, j = 64, n = 128"));
  LoopGraph graph = graphOn(h100);
  EXPECT_EQ(spelledBestOf(graph), "product.j product.j.2 wait.j@1 wait.j.2@1");
  // The matrix units never rest.
  EXPECT_EQ(intervalOf(graph, bestOf(graph)), 2 * 2 * 128 * 128 * 64 / h100.matrixFlops);
}

TEST_F(Graph, ExponentialsRunUnderTheLastTripsSecondProduct) {
  ASSERT_NO_FATAL_FAILURE(load("two", "o", "i = 128, j = 128, c = 64, d = 64"));
  LoopGraph graph = graphOn(h100);
  EXPECT_EQ(spelledBestOf(graph), "before.j@1 product.d product.j@1 wait.d after.d wait.j@1 pack.j");
  EXPECT_NEAR(graph.problem.load()[modulo::Special], 128.0 * 128 / h100.specialFunctionLanes, 40);
  modulo::Solution found = solveByHeuristic(graph.problem);
  modulo::ExactAnswer exact = solveExactly(graph.problem, found, 600);
  EXPECT_EQ(exact.doubt, "");
  EXPECT_GE(exact.best.interval, found.interval * 95 / 100);
}

TEST_F(Graph, RatesAloneChangeTheOrder) {
  ASSERT_NO_FATAL_FAILURE(load("three", "o", "i = 128, j = 128, c = 64, d = 64, e = 32"));
  GpuFacts slowSpecial = h100, slowArithmetic = h100;
  slowSpecial.arithmeticLanes *= 16;
  slowArithmetic.specialFunctionLanes *= 16;
  LoopGraph first = graphOn(slowSpecial), second = graphOn(slowArithmetic);
  EXPECT_LT(intervalOf(first, bestOf(first)), intervalOf(first, bestOf(second))) << spelledBestOf(first);
  EXPECT_LT(intervalOf(second, bestOf(second)), intervalOf(second, bestOf(first))) << spelledBestOf(second);
}

TEST_F(Graph, FewerRegistersUndoTheOverlap) {
  ASSERT_NO_FATAL_FAILURE(load("two", "o", "i = 128, j = 128, c = 64, d = 64"));
  GpuFacts small = h100;
  small.registersPerThread = 128;
  LoopGraph roomy = graphOn(h100), tight = graphOn(small);
  EXPECT_NE(faultOf(tight.problem, bestOf(roomy)), "");
  EXPECT_GT(intervalOf(tight, bestOf(tight)), intervalOf(roomy, bestOf(roomy)));
}

TEST_F(Graph, ShorterTripsGetDeeperRings) {
  ASSERT_NO_FATAL_FAILURE(load("two", "o", "i = 128, j = 128, c = 64, d = 64"));
  int64_t slotsOfLongTrips = roles().getSlots();
  EXPECT_TRUE(roles().getProducer());
  ASSERT_NO_FATAL_FAILURE(load("two", "o", "i = 128, j = 32, c = 64, d = 64"));
  EXPECT_GT(roles().getSlots(), slotsOfLongTrips);
}

} // namespace
} // namespace nautilus

#include "Fixture.h"

#include "nautilus/CostModel/Ranker.h"
#include "nautilus/Module/Error.h"

#include "llvm/Support/MemoryBuffer.h"

namespace nautilus {
namespace {

class CostModel : public WithProblems {
protected:
  /// Of a spec with the one kernel `kernel`, unsplit.
  KernelWork workOf(const char *spec, const std::string &kernel, const std::string &tiles) {
    Problem problem = problemOf(spec, "avx2");
    const Candidate *candidate =
        problem.candidateOf("#schedule.plan<version = 1, fusion = #schedule.fusion<stored = [[\"" + kernel +
                            "\"]], splits = {}>, tilings = [#schedule.tiling<kernel = \"" + kernel +
                            "\", tiles = {" + tiles + "}>]>");
    return problem.space->workloadOf(*candidate).at(0);
  }
};

TEST_F(CostModel, CountsAProductsWork) {
  KernelWork work = workOf(kProduct, "c", "m = 64, n = 128, k = 32");
  EXPECT_EQ(work.tasks, 64 * 32);
  EXPECT_EQ(work.trips, 64);
  ASSERT_EQ(work.products.size(), 1U);
  const KernelWork::Product &product = work.products[0];
  EXPECT_EQ(work.tasks * product.runs * product.depth * pointsIn(product.left) * pointsIn(product.right),
            4096.0 * 4096 * 2048);
  double loaded = 0, stored = 0;
  for (const KernelWork::Access &access : work.accesses)
    (access.isStore ? stored : loaded) += access.runs * access.bytes;
  EXPECT_EQ(loaded, 2 * 2048 * (64 + 128));
  EXPECT_EQ(stored, 2 * 64 * 128);
}

TEST_F(CostModel, CountsOnlyTheTilesThatAMaskLeaves) {
  KernelWork work = workOf(R"(nautilus.spec @f(x: f32[S, S]) dynamic(S = 2048) {
                                y[i] = sum[j](where(j <= i, x[i, j], 0))
                                return y
                              })",
                           "y", "i = 64, j = 64");
  EXPECT_EQ(work.trips, 16.5);
  EXPECT_EQ(work.mostTrips, 32);
}

TEST_F(CostModel, TakesALoopThatDataEndsToRunItsWholeLength) {
  KernelWork work = workOf(R"(nautilus.spec @f(x: f32[B, S], length: i32[B]) dynamic(B = 8, S = 2048) {
                                y[b] = sum[j](where(j < length[b], x[b, j], 0))
                                return y
                              })",
                           "y", "j = 64");
  EXPECT_EQ(work.trips, 32);
}

TEST_F(CostModel, EqualTasksGoInWaves) {
  auto seconds = [](double tasks) { return KernelTime{tasks, 1, 1}.seconds(10); };
  EXPECT_EQ(seconds(1), 1);
  EXPECT_EQ(seconds(10), 1);
  EXPECT_EQ(seconds(11), 2);
}

TEST_F(CostModel, NoScheduleBeatsTheDevicesPeaks) {
  for (int64_t rows : {1, 4096}) {
    Problem problem = problemOf(kProduct, "sm_90", {{"M", rows}});
    const Device &device = *problem.device;
    double arithmetic =
        2.0 * rows * 4096 * 2048 / (device.processors * device.hertz * device.gpu->matrixFlops);
    double least = std::max(arithmetic, 2.0 * 4096 * 2048 / device.memoryBytesPerSecond);
    EXPECT_GE(problem.space->byRules().analyticSeconds, least);
    Random random(rows);
    for (int draw = 0; draw < 30; ++draw)
      if (const Candidate *candidate = problem.space->draw(random))
        EXPECT_GE(candidate->analyticSeconds, least);
  }
}

TEST_F(CostModel, TheManualNamesEveryFeature) {
  auto manual = llvm::MemoryBuffer::getFile("../../docs/tuning.md");
  ASSERT_TRUE(manual);
  for (const std::string &name : featureNames().drop_back(kOwnFeatures - 1))
    EXPECT_TRUE((*manual)->getBuffer().contains("`" + name + "`")) << name;
  EXPECT_EQ(problemOf(kProduct, "avx2").space->byRules().features.size(), featureNames().size());
}

/// The time grows with one feature, and the analytic model thinks all alike.
RankedGroup slowerWith(size_t feature) {
  RankedGroup group;
  for (int value = 0; value < 400; ++value) {
    group.features.emplace_back(featureNames().size(), 0)[feature] = value;
    group.scores.push_back(0);
    group.seconds.push_back(100 + value);
  }
  return group;
}

double leadOfFirst(const Ranker &ranker, const RankedGroup &group) {
  std::vector<double> scores(2);
  ranker.correct({&group.features.front(), &group.features.back()}, scores);
  return scores[0] - scores[1];
}

TEST_F(CostModel, TreesLearnAnOrderAndSurviveSaving) {
  RankedGroup group = slowerWith(3);
  Ranker trained = Ranker::train(group, Ranker::Scope::General, "made up");
  Ranker loaded = Ranker::load(trained.save());
  EXPECT_GT(leadOfFirst(trained, group), 1);
  EXPECT_EQ(leadOfFirst(loaded, group), leadOfFirst(trained, group));
  EXPECT_EQ(loaded.provenance(), "made up");
}

TEST_F(CostModel, OnlyOneSpecsTreesSeeItsOwnFeatures) {
  RankedGroup group = slowerWith(featureNames().size() - 1);
  EXPECT_EQ(leadOfFirst(Ranker::train(group, Ranker::Scope::General), group), 0);
  EXPECT_GT(leadOfFirst(Ranker::train(group, Ranker::Scope::OneSpec), group), 1);
}

TEST_F(CostModel, RefusesAModelOfOtherFeatures) {
  std::string bytes = Ranker::train(slowerWith(3), Ranker::Scope::OneSpec).save();
  bytes[bytes.find(featureNames().front())] = '?';
  EXPECT_THROW(Ranker::load(bytes), InputError);
  EXPECT_THROW(Ranker::load("no model"), InputError);
}

TEST_F(CostModel, ShippedModelsFitThisCompilerAndComeFromMeasurements) {
  EXPECT_TRUE(Ranker::shipped(*findDevice("cpu")));
  for (std::span<const Device> family : {cpuDevices(), gpuDevices()})
    for (const Device &device : family)
      if (std::optional<Ranker> model = Ranker::shipped(device))
        EXPECT_NE(model->provenance().find("measured on"), std::string::npos) << device.name;
}

} // namespace
} // namespace nautilus

// No test here reads a real clock, or depends on which schedule the rules choose.
#include "Fixture.h"

#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Device/Custom.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Tuning/Tuner.h"

namespace nautilus {
namespace {

/// Outcomes by a function, under a clock that moves a second with each.
struct Scripted : Evaluator {
  explicit Scripted(std::function<Outcome(const Candidate &)> judge) : judge(std::move(judge)) {}
  void evaluate(Batch batch, double, Receiver receive) override {
    for (const Candidate *candidate : batch) {
      ++clock;
      receive({candidate, judge(*candidate)});
    }
  }

  std::function<Outcome(const Candidate &)> judge;
  double clock = 0;
};

/// Points on a line. The analytic model likes the first best, and is slightly but steadily wrong.
struct Line : Space {
  explicit Line(size_t length) : points(length) {
    for (auto [position, point] : llvm::enumerate(points))
      point = {{}, 1 + 1e-4 * position, Features(featureNames().size(), position), position};
  }
  std::vector<const Candidate *> seeds() override {
    auto all = llvm::make_pointer_range(points);
    return {all.begin(), all.end()};
  }
  const Candidate *vary(const Candidate &, const Candidate &, Random &) override { return nullptr; }

  std::vector<Candidate> points;
};

Outcome fasterFurtherOn(const Candidate &point) { return {Outcome::Timed, std::pow(0.97, point.kinship)}; }

Outcome asPredicted(const Candidate &candidate) { return {Outcome::Timed, candidate.analyticSeconds}; }

TEST(Search, LearnsThatTheAnalyticModelIsWrong) {
  Line line(400);
  auto bestWith = [&](bool learns) {
    Scripted evaluator(fasterFurtherOn);
    Search search(line, {.measurements = 48, .learns = learns});
    search.run(evaluator);
    return search.bestSeconds();
  };
  EXPECT_LT(bestWith(true), bestWith(false) / 2);
}

TEST(Search, LearnsFromANeighbourBeforeItMeasures) {
  Line line(100);
  std::vector<Trial> earlier;
  for (const Candidate &point : line.points)
    earlier.push_back({&point, fasterFurtherOn(point)});
  Search cold(line, {}), warm(line, {});
  warm.learnFrom(earlier);
  EXPECT_EQ(cold.rank(1).at(0)->kinship, 0U);
  EXPECT_GT(warm.rank(1).at(0)->kinship, 75U);
}

TEST(Search, FailuresCostOneMeasurementAndRefusalsNone) {
  Line line(100);
  size_t count = 0;
  Scripted evaluator([&](const Candidate &) {
    auto status = static_cast<Outcome::Status>(count++ % 5);
    return Outcome{status, status == Outcome::Timed ? 2.0 : 1.0};
  });
  Search search(line, {.measurements = 12});
  search.run(evaluator);
  EXPECT_EQ(search.measurements(), 12U);
  EXPECT_EQ(search.trials().size(), 15U);
  EXPECT_EQ(search.bestSeconds(), 2);
}

TEST(Search, EndsWhenNothingCompilesOrNothingIsLeft) {
  Line many(100), few(3);
  Scripted refuses([](const Candidate &) { return Outcome{Outcome::Refused}; }), times(asPredicted);
  Search(many, {.measurements = 2}).run(refuses);
  Search(few, {.measurements = 50}).run(times);
  EXPECT_EQ(refuses.clock, 8);
  EXPECT_EQ(times.clock, 3);
}

TEST(Search, StopsAtItsDeadline) {
  Line line(100);
  Scripted evaluator(asPredicted);
  Search search(
      line, {.measurements = SIZE_MAX, .seconds = 10, .batch = 1, .clock = [&] { return evaluator.clock; }});
  search.run(evaluator);
  EXPECT_EQ(search.measurements(), 10U);
}

TEST(Search, ResumesWithoutMeasuringAnythingTwice) {
  Line line(100);
  Scripted evaluator(asPredicted);
  Search first(line, {.measurements = 5}), second(line, {.measurements = 12});
  first.run(evaluator);
  for (const Trial &trial : first.trials())
    second.remember(trial);
  second.run(evaluator);
  EXPECT_EQ(evaluator.clock, 12);
  EXPECT_EQ(second.measurements(), 12U);
}

TEST(Search, TheFinalRaceUndoesALuckyTime) {
  Line line(10);
  Scripted lucky([](const Candidate &point) { return Outcome{Outcome::Timed, point.kinship ? 1.0 : 2.0}; });
  Scripted careful(asPredicted);
  Search search(line, {.measurements = 10});
  search.run(lucky);
  EXPECT_EQ(search.finalRace(careful).at(0).candidate, line.points.data());
}

using Schedules = WithProblems;

TEST_F(Schedules, SeedsCoverPassesPiecesAndCuts) {
  for (const char *target : {"avx2", "sm_90"}) {
    Problem problem = problemOf(kAttention, target);
    std::set<size_t> kernels, passes, splits;
    for (const Candidate *seed : problem.space->seeds()) {
      FusionAttr fusion = seed->schedule.getFusion();
      kernels.insert(fusion.getStored().size());
      passes.insert(fusion.getPasses() ? fusion.getPasses().size() : 0);
      splits.insert(fusion.getSplits() ? fusion.getSplits().size() : 0);
    }
    EXPECT_GT(kernels.size(), 1U) << target;
    EXPECT_GT(passes.size(), 1U) << target;
    EXPECT_GT(splits.size(), 1U) << target;
  }
}

TEST_F(Schedules, EachReadsBackAsItself) {
  for (const char *target : {"avx2", "sm_90"}) {
    Problem problem = problemOf(kAttention, target);
    Random random(1);
    std::vector<const Candidate *> all = problem.space->seeds();
    for (int step = 0; step < 60; ++step)
      if (const Candidate *child = problem.space->vary(*random.among(all), *random.among(all), random))
        all.push_back(child);
    for (const Candidate *candidate : all)
      EXPECT_EQ(problem.candidateOf(printSchedule(candidate->schedule)), candidate)
          << printSchedule(candidate->schedule);
    EXPECT_EQ(problem.candidateOf("no schedule"), nullptr);
  }
}

TEST_F(Schedules, ASeedDecidesTheSearch) {
  auto trialsWith = [&](uint64_t seed) {
    Problem problem = problemOf(kProduct, "avx2");
    Scripted evaluator(asPredicted);
    Search search(*problem.space, {.measurements = 8, .seed = seed});
    search.run(evaluator);
    EXPECT_EQ(search.trials().front().candidate, &problem.space->byRules());
    return llvm::map_to_vector(search.trials(), [](const Trial &trial) { return trial.candidate->schedule; });
  };
  EXPECT_TRUE(trialsWith(7) == trialsWith(7));
}

/// The injected clock finds each schedule faster than the one before, against the model's order.
TEST_F(Schedules, AGpuWithNoDataLearnsFromItsFirstSearch) {
  Device fresh = *findDevice("sm_90");
  fresh.name = "unmeasured";
  ASSERT_FALSE(Ranker::shipped(addDevice(fresh)));
  Problem problem = problemOf(kProduct, fresh.name);
  std::map<const Candidate *, double> times;
  Scripted evaluator([&](const Candidate &candidate) {
    return Outcome{Outcome::Timed, times.emplace(&candidate, std::pow(0.8, times.size())).first->second};
  });
  Search search(*problem.space, {.measurements = 12});
  search.run(evaluator);
  EXPECT_EQ(search.finalRace(evaluator).at(0).candidate, search.trials().back().candidate);
  EXPECT_TRUE(llvm::any_of(search.trials(), [&](const Trial &trial) {
    return std::abs(std::log(search.predictedSeconds(trial.candidate) / trial.candidate->analyticSeconds)) >
           1e-3;
  }));
}

TEST_F(Schedules, HalfTheSharedMemoryGivesAnotherWinnerThatFits) {
  auto winnerOn = [&](const Device &device) {
    Problem problem = problemOf(kProduct, device.name);
    TuningResult result = tune(problem, {.search = {.measurements = 4}, .measures = false});
    EXPECT_TRUE(result.machine.empty() && result.trials.empty());
    EXPECT_LE(result.seconds, result.defaultSeconds);
    Module module = readModule(problem.compile(*problem.space->complete(result.schedule)).module);
    return std::pair(result.schedule,
                     static_cast<int64_t>(module.variants.at(0).launches.at(0).scratchBytes));
  };
  Device halved = *findDevice("sm_90");
  auto [whole, wholeBytes] = winnerOn(halved);
  halved.name = "halved";
  halved.gpu->sharedBytes /= 2;
  auto [half, halfBytes] = winnerOn(addDevice(halved));
  EXPECT_LE(halfBytes, halved.gpu->sharedBytes);
  EXPECT_TRUE(half != whole || wholeBytes <= halved.gpu->sharedBytes);
}

} // namespace
} // namespace nautilus

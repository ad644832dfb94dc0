#include "nautilus/Tuning/Tuner.h"

#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Module/Error.h"
#include "nautilus/Tuning/Records.h"

using namespace mlir;

namespace nautilus {
namespace {

constexpr size_t kNeighbours = 2, kMostTrialsOfNeighbour = 64;
/// A model must promise this much before it is trusted over the rules.
constexpr double kLeastPredictedGain = 1.05;

class Tuner {
public:
  Tuner(const Problem &problem, TuningOptions chosen)
      : problem(problem), options(std::move(chosen)), key(problemKey(problem.spec, problem.options)) {
    if (options.measures && options.search.learns && !Ranker::isAvailable()) {
      options.search.learns = false;
      result.warnings.emplace_back("XGBoost is not installed, so the search uses the analytic model alone");
    }
    if (!options.records.empty())
      guarded([&] { records = Records::open(options.records); });
  }

  TuningResult run() {
    Search search(*problem.space, options.search);
    options.measures ? measure(search) : predict(search);
    withRecords(
        [&] { records->setWinner(key, {printSchedule(result.schedule), result.seconds, result.machine}); });
    return std::move(result);
  }

private:
  void guarded(function_ref<void()> use) {
    try {
      use();
    } catch (const InputError &error) {
      result.warnings.push_back(error.what() + std::string("; what this search finds is not kept"));
      records.reset();
    }
  }

  void withRecords(function_ref<void()> use) {
    if (records)
      guarded(use);
  }

  std::vector<Trial> trialsOf(const Problem &at, const ProblemKey &atKey, size_t most) const {
    std::vector<Trial> trials;
    for (const Records::StoredTrial &stored : records->trials(atKey, result.machine))
      if (const Candidate *candidate = trials.size() < most ? at.candidateOf(stored.schedule) : nullptr)
        trials.push_back({candidate, stored.outcome});
    return trials;
  }

  void warmUp(Search &search) {
    ScopedDiagnosticHandler silence(problem.spec->getContext(), [](Diagnostic &) {});
    std::vector<ProblemKey> near = records->neighbours(key);
    for (const ProblemKey &other : ArrayRef(near).take_front(kNeighbours)) {
      ProgramOptions resized = problem.options;
      resized.sizes = parseSizes(other.sizes);
      FailureOr<Problem> neighbour = Problem::create(problem.spec, resized, problem.threads);
      if (failed(neighbour))
        continue;
      search.learnFrom(trialsOf(*neighbour, other, kMostTrialsOfNeighbour));
      suggestWinnerOf(other, search);
      result.warmedBy.push_back(other.sizes);
    }
  }

  void suggestWinnerOf(const ProblemKey &at, Search &search) const {
    if (std::optional<Records::Winner> winner = records->winner(at))
      if (const Candidate *candidate = problem.candidateOf(winner->schedule))
        search.suggest(candidate);
  }

  void measure(Search &search) {
    Measurer measurer(problem, std::move(options.measure));
    result.machine = measurer.machine();
    withRecords([&] {
      for (const Trial &trial : trialsOf(problem, key, SIZE_MAX))
        search.remember(trial);
      result.resumed = search.measurements();
      suggestWinnerOf(key, search);
      warmUp(search);
    });
    search.run(measurer, [&](const Trial &trial) {
      withRecords([&] {
        records->addTrial(key, result.machine, {printSchedule(trial.candidate->schedule), trial.outcome});
      });
      if (options.progress)
        options.progress(search.measurements(), search.bestSeconds());
    });
    for (const Trial &trial : search.trials())
      if (trial.outcome.status == Outcome::Refused)
        ++result.refused;
      else
        result.trials.push_back(trial.outcome);

    std::vector<Trial> finalists = search.finalRace(measurer);
    if (finalists.empty())
      throw InputError(
          "the worker timed no schedule, not even the default; if it is slow, raise --tune-patience");
    result.schedule = finalists.front().candidate->schedule;
    result.seconds = finalists.front().outcome.seconds;
    for (const Trial &trial : finalists)
      if (trial.candidate == &problem.space->byRules())
        result.defaultSeconds = trial.outcome.seconds;
  }

  void predict(Search &search) {
    constexpr size_t kMostAssembled = 256;
    const Candidate *winner = &problem.space->byRules();
    std::vector<const Candidate *> ranked =
        search.rank(std::min(options.search.measurements, kMostAssembled));
    result.defaultSeconds = search.predictedSeconds(winner);
    const double needed =
        problem.compile(*winner).objection.empty() ? result.defaultSeconds / kLeastPredictedGain : INFINITY;
    for (const Candidate *candidate : ranked) {
      if (search.predictedSeconds(candidate) > needed)
        break;
      Problem::Compiled compiled = problem.compileApart(candidate, options.measure.patienceSeconds).front();
      if (!compiled.module.empty() && compiled.objection.empty()) {
        winner = candidate;
        break;
      }
      ++result.refused;
    }
    result.schedule = winner->schedule;
    result.seconds = search.predictedSeconds(winner);
  }

  const Problem &problem;
  TuningOptions options;
  ProblemKey key;
  std::optional<Records> records;
  TuningResult result;
};

} // namespace

TuningResult tune(const Problem &problem, TuningOptions options) {
  return Tuner(problem, std::move(options)).run();
}

} // namespace nautilus

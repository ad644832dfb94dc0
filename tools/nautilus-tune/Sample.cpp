// The commands that draw, rank and time schedules of one spec.
#include "Commands.h"
#include "Pool.h"

#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Tuning/Measurer.h"

#include "llvm/Support/Chrono.h"

using namespace mlir;
namespace json = llvm::json;

namespace nautilus::tuning {

static json::Object describe(const Candidate *candidate, const char *key, json::Value seconds) {
  return json::Object{{"schedule", printSchedule(candidate->schedule)}, {key, std::move(seconds)}};
}

static void print(json::Array list) {
  llvm::outs() << llvm::formatv("{0:2}\n", json::Value(std::move(list)));
}

static SearchOptions searchOptions(const Arguments &arguments, const Device &device) {
  SearchOptions options{.seed = static_cast<uint64_t>(arguments.number("--seed", 0))};
  if (std::string model = arguments.text("--cost-model"); model != "analytic")
    options.prior = model.empty() ? Ranker::shipped(device) : Ranker::load(readFile(model));
  return options;
}

/// The rules' own choice, and then random ones that the analytic model puts within a factor of it.
static llvm::SetVector<const Candidate *> drawSchedules(ScheduleSpace &space, size_t count, double factor,
                                                        Random random) {
  constexpr size_t kMostMisses = 500;
  llvm::SetVector<const Candidate *> drawn;
  drawn.insert(&space.byRules());
  std::map<size_t, int> kin;
  for (size_t misses = 0; drawn.size() < count && misses < kMostMisses; ++misses)
    if (const Candidate *next = space.draw(random);
        next && next->analyticSeconds <= factor * space.byRules().analyticSeconds && !drawn.contains(next) &&
        ++kin[next->kinship] <= 4) {
      drawn.insert(next);
      misses = 0;
    }
  return drawn;
}

void listSchedules(const Arguments &arguments, MLIRContext &context) {
  Pool pool = Pool::fromArguments(arguments, context);
  ScheduleSpace &space = *pool.problem.space;
  const size_t count = std::min(1e5, arguments.number("--count", 16));
  SearchOptions options = searchOptions(arguments, *pool.problem.device);
  // The model's favourites and random ones take turns: labels should test the model, and also teach it.
  std::vector<const Candidate *> ranked = Search(space, options).rank(4 * count);
  auto drawn = drawSchedules(space, 4 * count, arguments.number("--within", 1.5), Random(options.seed));
  llvm::SetVector<const Candidate *> order;
  for (size_t i = 0; i < 4 * count; ++i)
    for (ArrayRef<const Candidate *> source : {drawn.getArrayRef(), ArrayRef(ranked)})
      if (i < source.size())
        order.insert(source[i]);

  json::Array list;
  std::set<std::string> modules;
  for (const Candidate *candidate : order) {
    if (list.size() == count)
      break;
    Problem::Compiled compiled =
        pool.problem.compileApart(candidate, MeasureOptions().patienceSeconds).front();
    if (!compiled.module.empty() && modules.insert(compiled.module).second)
      list.push_back(describe(candidate, "predicted_seconds", candidate->analyticSeconds));
  }
  print(std::move(list));
}

void rankSchedules(const Arguments &arguments, MLIRContext &context) {
  Pool pool = Pool::fromArguments(arguments, context);
  Search search(*pool.problem.space, searchOptions(arguments, *pool.problem.device));
  json::Array list;
  for (const Candidate *candidate : search.rank(arguments.number("--count", 5)))
    list.push_back(describe(candidate, "predicted_seconds", search.predictedSeconds(candidate)));
  print(std::move(list));
}

void collectPool(const Arguments &arguments, MLIRContext &context) {
  constexpr size_t kBatch = 8;
  Pool pool = Pool::fromArguments(arguments, context);
  auto drawn = drawSchedules(*pool.problem.space, arguments.number("--count", 500),
                             arguments.number("--within", 2.5), Random(arguments.number("--seed", 0)));
  Measurer measurer(pool.problem, {.worker = arguments.text("--worker")});
  double best = INFINITY;
  for (ArrayRef<const Candidate *> left = drawn.getArrayRef(); !left.empty();) {
    ArrayRef<const Candidate *> batch = left.take_front(kBatch);
    left = left.drop_front(batch.size());
    measurer.evaluate(batch, best, [&](const Trial &trial) {
      best = std::min(best, trial.outcome.seconds);
      if (trial.outcome.status == Outcome::Timed)
        pool.samples.push_back(trial);
      else
        llvm::errs() << "warning: " << Outcome::kStatusNames[trial.outcome.status] << ": "
                     << trial.outcome.detail << "\n"
                     << printSchedule(trial.candidate->schedule);
    });
  }
  pool.provenance = llvm::formatv("measured on {0}, {1:%Y-%m-%d}", measurer.machine(),
                                  llvm::sys::TimePoint<>(std::chrono::system_clock::now()));
  llvm::outs() << pool.toJson() << "\n";
}

void raceSchedules(const Arguments &arguments, MLIRContext &context) {
  Pool pool = Pool::fromArguments(arguments, context);
  auto texts = json::parse<std::vector<std::string>>(readFile(arguments.required("--schedules")));
  if (!texts)
    throw InputError("--schedules takes a JSON list of strings: " + llvm::toString(texts.takeError()));
  auto listed = llvm::map_to_vector(*texts, [&](StringRef text) { return pool.problem.candidateOf(text); });
  llvm::SetVector<const Candidate *> entrants(llvm::from_range, listed);
  entrants.remove(nullptr);
  DenseMap<const Candidate *, std::optional<double>> times;
  Measurer(pool.problem, {.worker = arguments.text("--worker"),
                          .raceRounds = static_cast<size_t>(std::max(1.0, arguments.number("--rounds", 11)))})
      .race(entrants.getArrayRef(), [&](const Trial &trial) {
        if (trial.outcome.status == Outcome::Timed)
          times[trial.candidate] = trial.outcome.seconds;
      });
  print(json::Array(
      llvm::map_range(listed, [&](const Candidate *each) { return json::Value(times.lookup(each)); })));
}

} // namespace nautilus::tuning

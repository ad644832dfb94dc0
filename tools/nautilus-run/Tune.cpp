#include "Tune.h"

#include "Execute.h"
#include "Results.h"
#include "Signals.h"

#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Tuning/Records.h"
#include "nautilus/Tuning/Tuner.h"

#include "llvm/ADT/ScopeExit.h"

#include <chrono>

using namespace mlir;

namespace nautilus::run {

void warn(Report &report, const Twine &message) {
  llvm::errs() << "warning: " << report.warnings.emplace_back(message.str()) << "\n";
}

std::string cacheFolderOf(const Options &options) {
  return options.cacheFolder.empty() ? defaultCacheFolder() : options.cacheFolder;
}

static std::string recordsOf(const Options &options) {
  return options.noRecords         ? ""
         : options.records.empty() ? Records::pathIn(cacheFolderOf(options))
                                   : options.records;
}

ScheduleAttr recordedSchedule(SpecOp spec, const ProgramOptions &program, const Options &options,
                              Report &report) {
  std::optional<Records::Winner> winner;
  try {
    if (std::optional<Records> records = Records::openExisting(recordsOf(options)))
      winner = records->winner(problemKey(spec, program));
    else if (!options.records.empty())
      warn(report, "there are no tuning records at '" + options.records + "'");
  } catch (const InputError &error) {
    warn(report, error.what());
  }
  if (!winner)
    return {};
  ScopedDiagnosticHandler complain(spec.getContext(), [&](Diagnostic &error) {
    warn(report, "the tuned schedule is ignored: " + error.str());
  });
  return parseSchedule(winner->schedule, "the tuning records", spec.getContext());
}

static MeasureOptions measureOptions(const Source &source, const ProgramOptions &program,
                                     const Tensors &inputs, const Options &options) {
  MeasureOptions chosen{options.tuneWorker, options.tunePatience, options.seed};
  SpecOp spec = source.spec();
  DictionaryAttr sizes = valueOf(resolveSizes(spec, program.sizes));
  // Inputs that belong together are all taken, or none is.
  Tensors given = inputs;
  if (llvm::any_of(exprsOf(spec.getParameters()), [&](Expr tensor) {
        auto found = inputs.find(tensor.label().str());
        return found != inputs.end() && found->second.shape != shapeOf(tensor, sizes);
      }))
    std::erase_if(given, [](const auto &input) { return !input.second.shape.empty(); });
  generateInputs(spec, sizes, options.seed, given);
  for (auto input = given.begin(); input != given.end(); input = given.erase(input))
    chosen.inputs[input->first] = input->second.toArray();
  for (Expr result : exprsOf(spec.getOutputs())) {
    std::string name = result.label().str();
    chosen.tolerances[name] = {relativeTolerance(source, options, name, result.element()),
                               options.absoluteTolerance, options.mismatches};
  }
  return chosen;
}

static void drawProgress(double share, size_t measurements, double bestSeconds) {
  constexpr size_t kWidth = 30;
  size_t filled = kWidth * std::min(share, 1.0);
  llvm::errs() << llvm::formatv("\rtuning [{0}{1}] {2} measured, best {3:F3} ms\x1b[K",
                                std::string(filled, '#'), std::string(kWidth - filled, ' '), measurements,
                                1e3 * bestSeconds);
}

static TuningReport reportOf(const TuningResult &result, double elapsed) {
  TuningReport report{result.machine, result.seconds, result.defaultSeconds, elapsed,
                      result.resumed, result.refused, result.warmedBy};
  for (const Outcome &outcome : result.trials)
    report.trials.push_back({Outcome::kStatusNames[outcome.status].str(), outcome.seconds, outcome.detail});
  return report;
}

ScheduleAttr tuneSchedule(const Source &source, const ProgramOptions &program, const Tensors &inputs,
                          const Options &options, Report &report) {
  Activity activity("tuning");
  auto elapsed = [start = std::chrono::steady_clock::now()] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  Problem problem = valueOf(Problem::create(source.spec(), program, options.threads));
  TuningOptions chosen{.records = recordsOf(options)};
  SearchOptions &search = chosen.search;
  search.measurements = options.tune ? options.tune : SIZE_MAX;
  search.seconds = options.tuneSeconds > 0 ? options.tuneSeconds : INFINITY;
  search.seed = options.seed;
  search.batch = options.tuneBatch;
  if (options.costModel.empty())
    search.prior = Ranker::shipped(*problem.device);
  else if (options.costModel != "analytic")
    search.prior = Ranker::load(readFile(options.costModel, "the cost model")->getBuffer());
  chosen.measures = !options.predict && (!options.tuneWorker.empty() || problem.device->cpu ||
                                         (!options.emulate && hasGpuFor(problem.device->name)));
  chosen.measure.patienceSeconds = options.tunePatience;
  if (chosen.measures)
    chosen.measure = measureOptions(source, program, inputs, options);

  const bool showsProgress = chosen.measures && llvm::errs().is_displayed();
  if (showsProgress)
    chosen.progress = [&, most = search.measurements, seconds = search.seconds](size_t done, double best) {
      drawProgress(std::max(double(done) / most, elapsed() / seconds), done, best);
    };
  TuningResult result = [&] {
    llvm::scope_exit wipe([&] { llvm::errs() << (showsProgress ? "\r\x1b[K" : ""); });
    return tune(problem, std::move(chosen));
  }();
  for (const std::string &warning : result.warnings)
    warn(report, warning);
  report.tuning = reportOf(result, elapsed());
  return result.schedule;
}

} // namespace nautilus::run

// The commands that train the learned model, and judge it on families that it has not seen.
#include "Commands.h"
#include "Pool.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
namespace json = llvm::json;

namespace nautilus::tuning {
namespace {

/// A pool as all the schedules that there are, and its times as the clock.
class Replay : public Space, public Evaluator {
public:
  explicit Replay(const Pool &pool) : pool(pool) {
    for (const Trial &sample : pool.samples)
      outcomes[sample.candidate] = sample.outcome;
  }

  std::vector<const Candidate *> seeds() override {
    auto all = llvm::map_range(pool.samples, [](const Trial &sample) { return sample.candidate; });
    return {all.begin(), all.end()};
  }
  const Candidate *vary(const Candidate &, const Candidate &, Random &) override { return nullptr; }
  void evaluate(Batch batch, double, Receiver receive) override {
    for (const Candidate *candidate : batch)
      receive({candidate, outcomes.at(candidate)});
  }

  /// The times in the order in which a search meets them.
  json::Array run(const SearchOptions &options) {
    Search search(*this, options);
    search.run(*this);
    return json::Array(
        llvm::map_range(search.trials(), [](const Trial &trial) { return trial.outcome.seconds; }));
  }

private:
  const Pool &pool;
  DenseMap<const Candidate *, Outcome> outcomes;
};

std::vector<Pool> readPools(const Arguments &arguments, MLIRContext &context) {
  std::vector<Pool> pools;
  Pool::forEach(arguments.files, context, [&](Pool pool) { pools.push_back(std::move(pool)); });
  return pools;
}

Ranker trainWithout(StringRef family, ArrayRef<Pool> pools) {
  std::vector<RankedGroup> groups;
  std::set<std::string> sources;
  size_t times = 0;
  for (const Pool &pool : pools)
    if (pool.family != family) {
      groups.push_back(pool.group());
      sources.insert(pool.provenance);
      times += pool.samples.size();
    }
  return Ranker::train(
      groups, Ranker::Scope::General,
      llvm::formatv("{0} times of {1} problems: {2}", times, groups.size(), llvm::join(sources, "; ")).str());
}

} // namespace

void trainModel(const Arguments &arguments, MLIRContext &context) {
  std::string path = arguments.required("--output");
  Ranker model = trainWithout(arguments.text("--hold-out"), readPools(arguments, context));
  writeFile(path, model.save());
  llvm::errs() << model.provenance() << "\n";
}

void replaySearches(const Arguments &arguments, MLIRContext &context) {
  std::vector<Pool> pools = readPools(arguments, context);
  std::map<std::string, Ranker> models;
  for (const Pool &pool : pools) {
    if (!models.contains(pool.family)) {
      models[pool.family] = trainWithout(pool.family, pools);
      if (std::string folder = arguments.text("--models"); !folder.empty())
        writeFile(folder + "/" + pool.family + ".ubj", models[pool.family].save());
    }
    SearchOptions analytic{.measurements = static_cast<size_t>(arguments.number("--count", 64)),
                           .learns = false};
    SearchOptions learned = analytic;
    learned.prior = models[pool.family];
    learned.learns = true;
    json::Array analyticRuns, learnedRuns;
    for (uint64_t seed = 0; seed < arguments.number("--seeds", 3); ++seed) {
      analytic.seed = learned.seed = seed;
      analyticRuns.push_back(Replay(pool).run(analytic));
      learnedRuns.push_back(Replay(pool).run(learned));
    }
    RankedGroup group = pool.group();
    std::vector<double> corrected = group.scores;
    learned.prior->correct(llvm::to_vector_of<const Features *>(llvm::make_pointer_range(group.features)),
                           corrected);
    llvm::outs() << json::Value(json::Object{{"name", pool.name},
                                             {"seconds", group.seconds},
                                             {"analytic_scores", group.scores},
                                             {"learned_scores", corrected},
                                             {"analytic_searches", std::move(analyticRuns)},
                                             {"learned_searches", std::move(learnedRuns)}})
                 << "\n";
  }
}

void listFeatures(const Arguments &arguments, MLIRContext &context) {
  llvm::outs() << "problem\tseconds\tanalytic_seconds\t" << llvm::join(featureNames(), "\t") << "\n";
  Pool::forEach(arguments.files, context, [](Pool pool) {
    for (const Trial &sample : pool.samples) {
      llvm::outs() << pool.name << '\t' << sample.outcome.seconds << '\t'
                   << sample.candidate->analyticSeconds;
      for (double value : sample.candidate->features)
        llvm::outs() << '\t' << value;
      llvm::outs() << '\n';
    }
  });
}

} // namespace nautilus::tuning

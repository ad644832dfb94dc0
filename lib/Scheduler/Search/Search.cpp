#include "nautilus/Scheduler/Search.h"

#include <chrono>

namespace nautilus {

static constexpr size_t kParents = 8, kChildren = 48, kFinalists = 8, kFewestToLearnFrom = 4;
static constexpr int kFirstGenerations = 8, kLaterGenerations = 2;
/// Past so many for each measurement of the budget, little of what is left compiles.
static constexpr size_t kMostRefusals = 4;

Search::Search(Space &space, SearchOptions chosen)
    : space(space), options(std::move(chosen)), random(options.seed) {
  deadline = now() + options.seconds;
  std::vector<const Candidate *> seeds = space.seeds();
  score(seeds);
  suggest(seeds.front());
}

double Search::now() const {
  return options.clock
             ? options.clock()
             : std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Search::remember(const Trial &trial) {
  if (!tried.insert(trial.candidate).second)
    return;
  history.push_back(trial);
  if (!population.contains(trial.candidate))
    score(trial.candidate);
}

void Search::suggest(const Candidate *candidate) {
  score(candidate);
  suggestions.push_back(candidate);
}

void Search::learnFrom(llvm::ArrayRef<Trial> trials) { neighbours.push_back(groupOf(trials)); }

size_t Search::measurements() const {
  return llvm::count_if(history, [](const Trial &trial) { return trial.outcome.status != Outcome::Refused; });
}

double Search::bestSeconds() const {
  std::vector<Trial> best = fastest(1);
  return best.empty() ? INFINITY : best.front().outcome.seconds;
}

double Search::predictedSeconds(const Candidate *candidate) const {
  // Trees only order, so their corrections are counted from that of the rules' own choice.
  const Candidate *first = population.front();
  return first->analyticSeconds * std::exp((scores.at(first) - scores.at(candidate)) / kScoreScale);
}

std::vector<Trial> Search::fastest(size_t count) const {
  std::vector<Trial> timed;
  llvm::copy_if(history, std::back_inserter(timed),
                [](const Trial &trial) { return trial.outcome.status == Outcome::Timed; });
  llvm::stable_sort(timed,
                    [](const Trial &a, const Trial &b) { return a.outcome.seconds < b.outcome.seconds; });
  timed.resize(std::min(count, timed.size()));
  return timed;
}

static llvm::SmallVector<const Features *> featuresOf(llvm::ArrayRef<const Candidate *> candidates) {
  return llvm::map_to_vector(candidates, [](const Candidate *candidate) { return &candidate->features; });
}

std::vector<double> Search::priorScores(llvm::ArrayRef<const Candidate *> candidates) const {
  std::vector<double> values;
  for (const Candidate *candidate : candidates)
    values.push_back(scoreOfSeconds(candidate->analyticSeconds));
  if (options.prior)
    options.prior->correct(featuresOf(candidates), values);
  return values;
}

void Search::score(llvm::ArrayRef<const Candidate *> candidates) {
  std::vector<double> values = priorScores(candidates);
  if (learned)
    learned->correct(featuresOf(candidates), values);
  for (auto [candidate, value] : llvm::zip_equal(candidates, values))
    scores[candidate] = value;
  population.insert_range(candidates);
}

/// A failure ranks last, so that the search learns to keep away.
RankedGroup Search::groupOf(llvm::ArrayRef<Trial> trials) const {
  RankedGroup group;
  if (llvm::none_of(trials, [](const Trial &trial) { return trial.outcome.status == Outcome::Timed; }))
    return group;
  for (const Trial &trial : trials) {
    group.features.push_back(trial.candidate->features);
    group.seconds.push_back(trial.outcome.status == Outcome::Timed ? trial.outcome.seconds : INFINITY);
  }
  group.scores = priorScores(llvm::map_to_vector(trials, [](const Trial &trial) { return trial.candidate; }));
  return group;
}

void Search::retrain() {
  std::vector<RankedGroup> groups = neighbours;
  groups.push_back(groupOf(history));
  size_t times = 0;
  for (const RankedGroup &group : groups)
    times += group.seconds.size();
  if (!options.learns || times < kFewestToLearnFrom)
    return;
  learned = Ranker::train(groups, Ranker::Scope::OneSpec);
  score(std::vector(population.begin(), population.end()));
}

/// Kin of what has been tried or chosen are put back a little, since they teach less.
std::vector<const Candidate *> Search::promising(size_t count) const {
  constexpr double kKinPenalty = 0.04 * kScoreScale;
  std::map<size_t, int> kin;
  for (const Trial &trial : history)
    ++kin[trial.candidate->kinship];
  auto merit = [&](const Candidate *candidate) {
    auto known = kin.find(candidate->kinship);
    return scores.at(candidate) - (known == kin.end() ? 0 : kKinPenalty * known->second);
  };
  std::vector<std::pair<double, const Candidate *>> open;
  for (const Candidate *candidate : population)
    if (!tried.contains(candidate))
      open.emplace_back(-merit(candidate), candidate);
  llvm::stable_sort(open, llvm::less_first());
  std::vector<const Candidate *> chosen;
  std::set<size_t> seen;
  for (const Candidate *candidate : llvm::make_second_range(open))
    if (chosen.size() < count && seen.insert(candidate->kinship).second)
      chosen.push_back(candidate);
  return chosen;
}

void Search::evolve(int generations) {
  for (; generations > 0 && now() < deadline; --generations) {
    std::vector<const Candidate *> parents = promising(kParents);
    for (const Trial &trial : fastest(kParents / 2))
      parents.insert(parents.end(), 2, trial.candidate);
    if (parents.empty())
      parents.push_back(population.front());
    llvm::SetVector<const Candidate *> children;
    for (size_t i = 0; i < kChildren; ++i) {
      const Candidate *parent = random.among(parents), *mate = random.among(parents);
      if (const Candidate *child = space.vary(*parent, *mate, random); child && !population.contains(child))
        children.insert(child);
    }
    score(children.getArrayRef());
  }
}

std::vector<const Candidate *> Search::rank(size_t count) {
  retrain();
  evolve(kFirstGenerations);
  // The best few are often one schedule of the longest kernel, with trifling changes to the others.
  std::vector<const Candidate *> best = promising(population.size());
  std::set<std::vector<uint32_t>> seen;
  std::vector<const Candidate *> chosen;
  for (const Candidate *candidate : best) {
    auto choices =
        llvm::map_range(llvm::ArrayRef(candidate->features).take_back(kRoleFeatures + kOwnFeatures),
                        [](float value) { return llvm::bit_cast<uint32_t>(value); });
    if (chosen.size() < count && seen.emplace(choices.begin(), choices.end()).second)
      chosen.push_back(candidate);
  }
  return chosen;
}

std::vector<const Candidate *> Search::nextBatch(size_t count) {
  llvm::SetVector<const Candidate *> batch;
  auto add = [&](const Candidate *candidate) {
    if (batch.size() < count && !tried.contains(candidate))
      batch.insert(candidate);
  };
  llvm::for_each(suggestions, add);
  // The model may be wrong about all that it likes, so some come from further down its list.
  constexpr size_t kExploredDepth = 64;
  std::vector<const Candidate *> best = promising(count + kExploredDepth);
  for (size_t i = 0; !history.empty() && !best.empty() && i < count / 4; ++i)
    add(random.among(best));
  llvm::for_each(best, add);
  return {batch.begin(), batch.end()};
}

void Search::run(Evaluator &evaluator, Evaluator::Receiver onTrial) {
  auto hasBudget = [&] {
    return measurements() < options.measurements && (history.empty() || now() < deadline) &&
           (history.size() - measurements()) / kMostRefusals < options.measurements;
  };
  for (int generations = kFirstGenerations; hasBudget(); generations = kLaterGenerations) {
    retrain();
    evolve(generations);
    // Batches grow, as each further time teaches less.
    size_t count =
        std::min(std::max(options.batch, history.size() / 8), options.measurements - measurements());
    std::vector<const Candidate *> batch = nextBatch(count);
    if (batch.empty())
      return;
    evaluator.evaluate(batch, bestSeconds(), [&](const Trial &trial) {
      remember(trial);
      if (onTrial)
        onTrial(trial);
    });
  }
}

std::vector<Trial> Search::finalRace(Evaluator &evaluator) const {
  // The rules' choice comes first, so that it wins a tie.
  llvm::SetVector<const Candidate *> finalists;
  finalists.insert(population.front());
  for (const Trial &trial : fastest(kFinalists))
    finalists.insert(trial.candidate);
  std::vector<Trial> results;
  evaluator.race(finalists.getArrayRef(), [&](const Trial &trial) {
    if (trial.outcome.status == Outcome::Timed)
      results.push_back(trial);
  });
  llvm::stable_sort(results,
                    [](const Trial &a, const Trial &b) { return a.outcome.seconds < b.outcome.seconds; });
  return results;
}

} // namespace nautilus

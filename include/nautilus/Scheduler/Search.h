// Evolutionary search. In each round, the best schedules so far breed under the model's eye, the evaluator
// times a batch of the most promising, and the model learns from all the times.
#pragma once

#include "nautilus/CostModel/Ranker.h"
#include "nautilus/Scheduler/Space.h"

#include "llvm/ADT/SetVector.h"

#include <cmath>

namespace nautilus {

struct Outcome {
  /// One that the compiler refuses has cost no measurement.
  enum Status : uint8_t { Timed, Refused, Wrong, Crashed, Hung };
  static constexpr llvm::StringLiteral kStatusNames[] = {"timed", "refused", "wrong", "crashed", "hung"};

  Status status = Timed;
  double seconds = INFINITY;
  std::string detail;
};

struct Trial {
  const Candidate *candidate;
  Outcome outcome;
};

class Evaluator {
public:
  using Batch = llvm::ArrayRef<const Candidate *>;
  using Receiver = llvm::function_ref<void(const Trial &)>;

  virtual ~Evaluator() = default;
  /// Checks and times each, and hands over each outcome as it comes. One far slower than `bestSeconds` may be
  /// timed roughly.
  virtual void evaluate(Batch batch, double bestSeconds, Receiver receive) = 0;
  /// The same with care, and in turns, so that drift favours none.
  virtual void race(Batch batch, Receiver receive) { evaluate(batch, INFINITY, receive); }
};

struct SearchOptions {
  /// It stops at whichever comes first. Trials that it was told of count.
  size_t measurements = 32;
  double seconds = INFINITY;
  uint64_t seed = 0;
  /// Corrects the analytic model from the start.
  std::optional<Ranker> prior;
  bool learns = true;
  /// The least number to evaluate at once.
  size_t batch = 4;
  /// In seconds, from any origin; the steady clock if empty.
  std::function<double()> clock;
};

class Search {
public:
  Search(Space &space, SearchOptions options);

  /// A trial of an earlier search of the same problem.
  void remember(const Trial &trial);
  /// A schedule that is tried early, whatever the model thinks.
  void suggest(const Candidate *candidate);
  /// Times of the same spec at other sizes.
  void learnFrom(llvm::ArrayRef<Trial> trials);

  /// With no measurement: the model's best after a long evolution, no two alike in their longest kernel.
  std::vector<const Candidate *> rank(size_t count);
  /// Spends the budget, the rules' own choice first.
  void run(Evaluator &evaluator, Evaluator::Receiver onTrial = nullptr);
  /// Races the fastest few and the rules' own choice, since the least of many noisy times flatters. Gives
  /// them fastest first.
  std::vector<Trial> finalRace(Evaluator &evaluator) const;

  llvm::ArrayRef<Trial> trials() const { return history; }
  size_t measurements() const;
  double bestSeconds() const;
  /// What the models say of a candidate that the search has met.
  double predictedSeconds(const Candidate *candidate) const;

private:
  double now() const;
  std::vector<double> priorScores(llvm::ArrayRef<const Candidate *> candidates) const;
  RankedGroup groupOf(llvm::ArrayRef<Trial> trials) const;
  std::vector<Trial> fastest(size_t count) const;
  void score(llvm::ArrayRef<const Candidate *> candidates);
  void retrain();
  void evolve(int generations);
  std::vector<const Candidate *> promising(size_t count) const;
  std::vector<const Candidate *> nextBatch(size_t count);

  Space &space;
  SearchOptions options;
  Random random;
  double deadline = INFINITY;
  llvm::SetVector<const Candidate *> population;
  llvm::DenseMap<const Candidate *, double> scores;
  llvm::DenseSet<const Candidate *> tried;
  std::vector<const Candidate *> suggestions;
  std::vector<Trial> history;
  std::vector<RankedGroup> neighbours;
  std::optional<Ranker> learned;
};

} // namespace nautilus

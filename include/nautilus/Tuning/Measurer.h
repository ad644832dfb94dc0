// The evaluator that uses real hardware. Failures that no candidate is to blame for are thrown as InputError.
#pragma once

#include "nautilus/Scheduler/Search.h"
#include "nautilus/Tensors/Compare.h"
#include "nautilus/Tuning/Problem.h"
#include "nautilus/Tuning/Protocol.h"

namespace nautilus {

class Child;

struct MeasureOptions {
  /// A shell command that speaks Protocol.h; by default the `nautilus-measure` beside this program.
  std::string worker;
  /// A candidate that takes longer to compile, or to run, is given up.
  double patienceSeconds = 60;
  /// For the generated inputs.
  uint64_t seed = 0;
  /// Those that should not be generated, in their shapes at the typical sizes.
  reference::Inputs inputs;
  /// By result. One that is left out has that of the narrowest type among it and the parameters.
  std::map<std::string, Tolerance> tolerances;
  size_t raceRounds = 21;
};

/// Compiles candidates, and has a worker run them at the typical sizes. Their results must match those of the
/// rules' own schedule.
class Measurer : public Evaluator {
public:
  Measurer(const Problem &problem, MeasureOptions options);
  ~Measurer() override;

  /// As the worker names it.
  const std::string &machine() const { return machineName; }

  void evaluate(Batch batch, double bestSeconds, Receiver receive) override;
  void race(Batch batch, Receiver receive) override;

private:
  void prepareSetUp();
  void startWorker();
  void run(Batch batch, const Message &order, double seconds, Receiver receive);

  const Problem &problem;
  MeasureOptions options;
  std::vector<Message> setUp;
  std::unique_ptr<Child> worker;
  std::string machineName;
  llvm::DenseMap<const Candidate *, Problem::Compiled> compiled;
};

} // namespace nautilus

// The schedules of one program, as a search sees them.
#pragma once

#include "nautilus/CostModel/Features.h"
#include "nautilus/Dialect/Schedule/Attrs.h"
#include "nautilus/Transforms/Step.h"

#include <memory>
#include <random>

namespace nautilus {

/// The standard fixes this engine's numbers but not its distributions', so those are not used.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}
  size_t below(size_t count) { return engine() % count; }
  bool oneIn(size_t count) { return below(count) == 0; }
  template <typename List>
  auto among(const List &list) {
    return *std::next(std::begin(list), below(std::size(list)));
  }

private:
  std::mt19937_64 engine;
};

/// A complete schedule that the passes accept as far as the choice of roles.
struct Candidate {
  ScheduleAttr schedule;
  double analyticSeconds = 0;
  Features features;
  /// Equal for those that differ only in the order of their tasks.
  size_t kinship = 0;
};

/// It owns its candidates, and gives the same one for the same schedule.
class Space {
public:
  virtual ~Space() = default;
  /// The first is the rules' own choice.
  virtual std::vector<const Candidate *> seeds() = 0;
  /// A small change to `parent`, perhaps towards `mate`. Null if the change is illegal, or far too large for
  /// the device.
  virtual const Candidate *vary(const Candidate &parent, const Candidate &mate, Random &random) = 0;
};

class ScheduleSpace : public Space {
public:
  /// `steps` lead from the prepared `program` to tiles with their roles. The times are for that many
  /// `processors`. Null if the rules' own choice fails, which has then been reported.
  static std::unique_ptr<ScheduleSpace> create(ProgramOp program, llvm::ArrayRef<Step> steps, int processors);
  ~ScheduleSpace() override;

  std::vector<const Candidate *> seeds() override;
  const Candidate *vary(const Candidate &parent, const Candidate &mate, Random &random) override;

  /// Has the rules fill in what is missing. Null, with nothing reported, if the passes refuse it.
  const Candidate *complete(ScheduleAttr partial);
  /// Several changes away from a seed, with no regard to cost; null as for `vary`.
  const Candidate *draw(Random &random);
  const Candidate &byRules() const { return *first; }
  /// Counted anew, since it is too large to keep for each.
  Workload workloadOf(const Candidate &candidate);

private:
  struct Fused;
  ScheduleSpace() = default;
  Fused *fuse(FusionAttr fusion);
  mlir::OwningOpRef<ProgramOp> tile(Fused &fused, ScheduleAttr partial) const;
  const Candidate *finish(Fused &fused, ScheduleAttr partial);
  const Candidate *ifPlausible(const Candidate *candidate) const;

  mlir::OwningOpRef<ProgramOp> prepared;
  llvm::SmallVector<Step> fusionSteps, laterSteps;
  int processors = 1;
  const Candidate *first = nullptr;
  std::vector<const Candidate *> seedList;
  std::vector<std::unique_ptr<Fused>> structures;
  std::vector<std::unique_ptr<Candidate>> candidates;
  llvm::DenseMap<mlir::Attribute, Fused *> structureOf;
  llvm::DenseMap<mlir::Attribute, const Candidate *> completions;
  llvm::DenseMap<const Candidate *, double> pressures;
};

} // namespace nautilus

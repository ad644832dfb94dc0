// Boosted trees that correct a ranking of schedules. XGBoost is loaded when it is first needed; its failures,
// and its absence, are thrown as InputError.
#pragma once

#include "nautilus/CostModel/Features.h"

#include <memory>

namespace nautilus {

/// A score is higher for a faster schedule, by this much for each factor of e.
inline constexpr double kScoreScale = 8;

double scoreOfSeconds(double seconds);

/// Times of one problem on one machine. Only those of one group are compared.
struct RankedGroup {
  std::vector<Features> features;
  /// What is believed without the trees, and what was measured.
  std::vector<double> scores, seconds;
};

class Ranker {
public:
  enum class Scope : uint8_t {
    /// Many operators, for any other: it ignores the features that mean nothing outside one spec.
    General,
    /// The few times of one search.
    OneSpec
  };

  static bool isAvailable();
  static Ranker train(llvm::ArrayRef<RankedGroup> groups, Scope scope, llvm::StringRef provenance = "");
  /// Refuses a model of other features.
  static Ranker load(llvm::StringRef bytes);
  /// Nothing for a device with no measurements yet. All CPUs share one.
  static std::optional<Ranker> shipped(const Device &device);

  std::string save() const;
  /// Where its labels came from.
  std::string provenance() const;
  /// Adds its correction to each score.
  void correct(llvm::ArrayRef<const Features *> features, llvm::MutableArrayRef<double> scores) const;

private:
  std::shared_ptr<void> booster;
};

} // namespace nautilus

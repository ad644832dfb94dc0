#pragma once

#include "llvm/Support/JSON.h"

namespace nautilus::run {

/// How a search went.
struct TuningReport {
  struct Trial {
    std::string status;
    double seconds;
    std::string detail;
  };

  /// Empty if nothing was run, and the times are predicted.
  std::string machine;
  double seconds = 0, defaultSeconds = 0, elapsedSeconds = 0;
  size_t resumed = 0, refused = 0;
  std::vector<std::string> warmedBy;
  std::vector<Trial> trials;

  /// The best time after each trial.
  std::vector<double> bestSeconds() const;
  llvm::json::Value toJson() const;
  /// `format` prints seconds.
  std::string summarize(llvm::function_ref<std::string(double)> format) const;
};

} // namespace nautilus::run

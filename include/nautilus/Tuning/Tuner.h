// A whole search: it resumes from the records, starts from near sizes' results, and stores what it finds.
#pragma once

#include "nautilus/Tuning/Measurer.h"

namespace nautilus {

struct TuningOptions {
  SearchOptions search;
  MeasureOptions measure;
  /// Without it nothing runs: the model's first choice that assembles without spills wins.
  bool measures = true;
  /// The file of records; empty for none. If they fail, the search warns and goes on without them.
  std::string records;
  /// Called after each trial, with the measurements so far and the best time.
  std::function<void(size_t, double)> progress;
};

struct TuningResult {
  ScheduleAttr schedule;
  /// Empty if the times are predicted.
  std::string machine;
  /// Of the winner, and of the rules' own choice.
  double seconds = 0, defaultSeconds = 0;
  /// Each candidate that was run, in order; the first `resumed` of them by an earlier search.
  std::vector<Outcome> trials;
  size_t resumed = 0, refused = 0;
  /// The sizes of the searches that it started from.
  std::vector<std::string> warmedBy;
  std::vector<std::string> warnings;
};

/// Throws InputError.
TuningResult tune(const Problem &problem, TuningOptions options);

} // namespace nautilus

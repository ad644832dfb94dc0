// What the tool has to say, for a person or as JSON.
#pragma once

#include "TuningReport.h"

#include "nautilus/Emulator/Emulator.h"
#include "nautilus/Tensors/Compare.h"
#include "nautilus/Transforms/Prepare.h"

namespace nautilus::run {

struct Verdict {
  Comparison comparison;
  /// The worst element; no values if the result is empty.
  Shape at;
  std::string actual, expected;
  bool discontinuous = false;
};

struct ResultReport {
  std::string name, type, file;
  /// What a verification allows; known wherever the reference interpreter has run.
  std::optional<Tolerance> tolerance;
  std::optional<Verdict> verdict;
};

struct Report {
  std::string name, target, error;
  SizeMap staticSizes, typicalSizes, runSizes;
  std::vector<std::string> explanation, warnings;
  /// For --shapes: each tensor's name, and its type.
  std::vector<std::pair<std::string, std::string>> shapes;

  /// "aligned" or "general"; empty if nothing was compiled or loaded.
  std::string variant;
  std::vector<Launch> kernels;
  int64_t workspaceBytes = 0;
  std::optional<double> compileSeconds, measuredSeconds, predictedSeconds;
  /// Whether all the code came from the kernel cache, and whether its schedule came from the tuning records.
  bool cached = false, recorded = false;
  std::optional<TuningReport> tuning;

  /// "cpu", "gpu" or "emulator"; empty if no kernel ran.
  std::string executedOn, machine;
  bool emulatorForced = false, referenceOnly = false;
  std::optional<NautilusEmulatorCounters> counters;
  /// With --profile-lines: executions of each line of the PTX that ran, and its instructions' forms, one a
  /// line.
  std::optional<std::vector<uint64_t>> lineCounts;
  std::string forms;
  std::optional<int64_t> strayReads;
  std::vector<ResultReport> results;
  /// The sizes that were timed, and the calls that the median is of.
  SizeMap timedSizes;
  size_t timedCalls = 0;

  /// Takes what is to be said of the variant.
  void describe(const Module &module, const Variant &chosen);
  bool failed() const;

  void printJson(llvm::raw_ostream &out) const;
  void printSummary(llvm::raw_ostream &out) const;
  void printMismatches(llvm::raw_ostream &out) const;
};

/// "B=1 S=256"
std::string formatSizes(const SizeMap &sizes, llvm::StringRef separator = " ");

} // namespace nautilus::run

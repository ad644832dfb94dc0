// The command line. Throughout the tool, an InputError ends in exit status 1 and a Fault in 2.
#pragma once

#include "nautilus/Module/Error.h"
#include "nautilus/Transforms/Prepare.h"

namespace nautilus::run {

/// NAME=VALUE; the name is empty where it was left out.
struct Named {
  std::string name, value;
};

struct Options {
  std::string file, entry, module, schedule, saveInputs;
  std::string target, precision = "default", variant;
  SizeMap sizes, runSizes;
  std::vector<Named> inputs, outputs, layouts;
  uint64_t seed = 0;
  double solverSeconds = 0;

  bool verify = false, reference = false;
  /// By result; the empty name stands for all.
  std::map<std::string, double> tolerances;
  double absoluteTolerance = 0;
  uint64_t mismatches = 0;

  bool bench = false, emulate = false, hardwareRounding = false, profileLines = false;
  uint64_t threads = 0, interleavings = 1;

  uint64_t tune = 0, tuneBatch = 4;
  double tuneSeconds = 0, tunePatience = 60;
  std::string tuneWorker, costModel, cacheFolder, records;
  bool predict = false, noCache = false, noRecords = false;
  bool tunes() const { return tune > 0 || tuneSeconds > 0; }

  std::string emit, emitTo, page;
  std::vector<std::string> printAfter;
  bool compileOnly = false, explain = false, json = false, shapes = false, listPasses = false;
  bool help = false, version = false;
};

Options parseOptions(llvm::ArrayRef<llvm::StringRef> arguments);
void printHelp(llvm::raw_ostream &out);

/// Throws unless `name` is one of `known`, with a suggestion. `what` is the kind of thing: "result".
void requireOneOf(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> known, const llvm::Twine &what);

} // namespace nautilus::run

// nautilus-tune: looks after tuning records, and makes and judges the cost models.
#include "Commands.h"
#include "Pool.h"

#include "nautilus/Compiler/Pipeline.h"

#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/thread.h"

#include <csignal>

using namespace nautilus;
using namespace nautilus::tuning;

namespace {

#define STORES " [--records FILE] [--cache-dir FOLDER]"
#define PROBLEM " SPEC [--entry NAME] [--target T] [--size N=V,...] [--precision P] [--threads N]"

const struct {
  llvm::StringRef usage, help;
  Command *run;
} kCommands[] = {
    {"records" STORES, "lists the problems that have been tuned", showRecords},
    {"export FILE" STORES, "adds the records to that file", exportRecords},
    {"merge FILE..." STORES, "adds those files to the records", mergeRecords},
    {"prune [--days N] [--mebibytes N]" STORES,
     "drops records that are that old, and shrinks the kernel cache to that size", pruneStores},
    {"rank" PROBLEM " [--count N] [--seed N] [--cost-model FILE]",
     "prints the model's best schedules as JSON", rankSchedules},
    {"list" PROBLEM " [--count N] [--seed N] [--cost-model FILE] [--within FACTOR]",
     "prints varied schedules that compile to different code, the default first", listSchedules},
    {"race" PROBLEM " --schedules FILE [--rounds N] [--worker COMMAND]",
     "times a JSON list of schedules in turns, and prints their medians", raceSchedules},
    {"collect" PROBLEM " [--count N] [--seed N] [--within FACTOR] [--family NAME] [--worker COMMAND]",
     "times random schedules, and prints them as a pool", collectPool},
    {"train POOLS... --output FILE [--hold-out FAMILY]", "trains a model for --cost-model", trainModel},
    {"replay POOLS... [--models FOLDER] [--count N] [--seeds N]",
     "searches each pool with a model of the other families, and prints what it met", replaySearches},
    {"features POOLS...", "prints each sample's features as a table", listFeatures},
    {"calibrate POOLS... [--hold-out FAMILY]", "fits the analytic model's constants to a GPU's times",
     calibrateGpu},
};

void runCommand(llvm::ArrayRef<llvm::StringRef> words) {
  if (words.empty() || llvm::is_contained(words, "--help") || llvm::is_contained(words, "-h")) {
    llvm::outs() << "usage: nautilus-tune COMMAND\n\nA search itself is `nautilus-run SPEC --tune N`.\n";
    for (const auto &command : kCommands)
      llvm::outs() << "\n  " << command.usage << "\n      " << command.help << "\n";
    return;
  }
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler printer(sources, &context);
  for (const auto &command : kCommands)
    if (command.usage.split(' ').first == words.front())
      return command.run(Arguments(words.drop_front(), command.usage), context);
  throw InputError("there is no command '" + words.front().str() + "'; --help lists them");
}

} // namespace

int main(int argc, char **argv) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  int status = 1;
  llvm::thread(std::optional(kCompilerStackBytes), [&] {
    try {
      runCommand(llvm::SmallVector<llvm::StringRef>(argv + 1, argv + argc));
      llvm::outs().flush();
      if (std::error_code error = llvm::outs().error())
        throw InputError("cannot write to standard output: " + error.message());
      status = 0;
    } catch (const AlreadyReported &) {
    } catch (const std::exception &error) {
      llvm::errs() << "error: " << error.what() << "\n";
    }
  }).join();
  // A stream that still has an error aborts when it is destroyed.
  llvm::outs().flush();
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return status;
}

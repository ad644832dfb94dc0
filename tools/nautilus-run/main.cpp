// nautilus-run: compiles a spec and runs it, or runs a saved module.
#include "Build.h"
#include "Execute.h"
#include "Run.h"
#include "Signals.h"

#include "nautilus/Compiler/Pipeline.h"

#include "llvm/Support/thread.h"

using namespace nautilus;
using namespace nautilus::run;

/// Prints what needs no file; false if the options ask for more.
static bool answerQuestion(const Options &options) {
  if (options.help)
    printHelp(llvm::outs());
  else if (options.version)
    llvm::outs() << "nautilus-run " NAUTILUS_VERSION "\n";
  else if (options.listPasses)
    for (const std::string &pass : passNames(findTarget(options.target)))
      llvm::outs() << pass << "\n";
  return options.help || options.version || options.listPasses;
}

static int runTool(llvm::ArrayRef<llvm::StringRef> arguments) {
  Options options{.json = llvm::is_contained(arguments, "--json")};
  Report report;
  int status = 0;
  auto fail = [&](int code, llvm::StringRef message) {
    llvm::errs() << "error: " << (report.error = message.str()) << "\n";
    status = code;
  };
  try {
    options = parseOptions(arguments);
    if (answerQuestion(options))
      return 0;
    runFile(options, report);
  } catch (const AlreadyReported &) {
    status = 1;
  } catch (const InputError &error) {
    fail(1, error.what());
  } catch (const std::bad_alloc &) {
    fail(1, "memory ran out; use smaller sizes");
  } catch (const std::exception &error) {
    fail(2, error.what());
  }

  const bool emitsHere = !options.emit.empty() && (options.emitTo.empty() || options.emitTo == "-");
  for (const std::string &line : report.explanation)
    (options.json || emitsHere ? llvm::errs() : llvm::outs()) << line << "\n";
  if (options.json)
    report.printJson(llvm::outs());
  else if (!status && !emitsHere)
    report.printSummary(llvm::outs() << (report.explanation.empty() ? "" : "\n"));
  llvm::outs().flush();
  report.printMismatches(llvm::errs());
  return status ? status : report.failed() ? 2 : 0;
}

int main(int argc, char **argv) {
  llvm::SmallVector<llvm::StringRef> arguments(argv + 1, argv + argc);
  int status = 0;
  catchSignals();
  llvm::thread(std::optional(kCompilerStackBytes), [&] {
    catchStackOverflow();
    status = runTool(arguments);
  }).join();

  llvm::outs().flush();
  if (std::error_code error = llvm::outs().error(); error && !status) {
    llvm::errs() << "error: cannot write to standard output: " << error.message() << "\n";
    status = 1;
  }
  // A stream that still has an error aborts when it is destroyed.
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return status;
}

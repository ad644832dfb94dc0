// The commands that look after the records and the kernel cache.
#include "Commands.h"

#include "nautilus/Tuning/KernelCache.h"
#include "nautilus/Tuning/Records.h"

using namespace mlir;

namespace nautilus::tuning {

static std::string folderOf(const Arguments &arguments) {
  return arguments.text("--cache-dir", defaultCacheFolder());
}

static std::string recordsOf(const Arguments &arguments) {
  std::string path = arguments.text("--records", Records::pathIn(folderOf(arguments)));
  if (path.empty())
    throw InputError("there is no cache folder here; give --records FILE");
  return path;
}

void showRecords(const Arguments &arguments, MLIRContext &) {
  std::optional<Records> records = Records::openExisting(recordsOf(arguments));
  for (const auto &[problem, trials, winner] :
       records ? records->summaries() : std::vector<Records::Summary>()) {
    llvm::outs() << llvm::formatv("{0} for {1} at {2}: {3} trials", problem.name, problem.target,
                                  problem.sizes, trials);
    if (winner)
      llvm::outs() << llvm::formatv(", {0:F4} ms {1}", 1e3 * winner->seconds,
                                    winner->machine.empty() ? "predicted" : "measured on " + winner->machine);
    llvm::outs() << (winner ? "\n" : ", unfinished\n");
  }
}

void exportRecords(const Arguments &arguments, MLIRContext &) {
  if (!Records::openExisting(recordsOf(arguments)))
    throw InputError("there are no tuning records at '" + recordsOf(arguments) + "'");
  Records::open(arguments.file()).merge(recordsOf(arguments));
}

void mergeRecords(const Arguments &arguments, MLIRContext &) {
  if (arguments.files.empty())
    throw InputError("name the files to merge; `nautilus-tune export` writes one");
  for (const std::string &file : arguments.files)
    Records::open(recordsOf(arguments)).merge(file);
}

void pruneStores(const Arguments &arguments, MLIRContext &) {
  constexpr double kMebibyte = 1 << 20;
  if (double days = arguments.number("--days", -1); days >= 0)
    if (std::optional<Records> records = Records::openExisting(recordsOf(arguments)))
      records->prune(days);
  double bytes = kMebibyte * arguments.number("--mebibytes", KernelCache::kDefaultBytes / kMebibyte);
  KernelCache::Usage usage = KernelCache(folderOf(arguments), std::min(bytes, 0x1p62)).prune();
  llvm::outs() << llvm::formatv("the kernel cache holds {0} entries in {1:F1} MiB\n", usage.entries,
                                usage.bytes / kMebibyte);
}

} // namespace nautilus::tuning

#include "TuningReport.h"

#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <map>

namespace json = llvm::json;

namespace nautilus::run {

std::vector<double> TuningReport::bestSeconds() const {
  std::vector<double> best;
  for (const Trial &trial : trials)
    best.push_back(std::min(trial.seconds, best.empty() ? INFINITY : best.back()));
  return best;
}

json::Value TuningReport::toJson() const {
  auto time = [](double value) { return value > 0 && std::isfinite(value) ? json::Value(value) : nullptr; };
  json::Array list;
  for (const Trial &trial : trials)
    list.push_back(json::Object{
        {"status", trial.status}, {"seconds", time(trial.seconds)}, {"detail", json::fixUTF8(trial.detail)}});
  return json::Object{{"outcome", machine.empty() ? "predicted" : "measured"},
                      {"machine", machine.empty() ? json::Value(nullptr) : machine},
                      {"seconds", time(seconds)},
                      {"default_seconds", time(defaultSeconds)},
                      {"elapsed_seconds", elapsedSeconds},
                      {"resumed", resumed},
                      {"refused", refused},
                      {"warmed_by", warmedBy},
                      {"trials", std::move(list)}};
}

std::string TuningReport::summarize(llvm::function_ref<std::string(double)> format) const {
  std::string line = format(seconds) + (machine.empty() ? " predicted" : " measured");
  if (defaultSeconds > 0)
    line += ", against " + format(defaultSeconds) + " for the default schedule";
  if (machine.empty())
    return line + "; nothing was run";
  line += llvm::formatv("; {0} candidates in {1}", trials.size(), format(elapsedSeconds));
  if (resumed)
    line += llvm::formatv(", {0} of them from earlier searches", resumed);
  std::map<std::string, size_t> failures;
  for (const Trial &trial : trials)
    if (!std::isfinite(trial.seconds))
      ++failures[trial.status];
  for (const auto &[status, count] : failures)
    line += llvm::formatv(", {0} {1}", count, status);
  return line;
}

} // namespace nautilus::run

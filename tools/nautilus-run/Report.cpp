#include "Report.h"

#include "Files.h"

#include "nautilus/Runtime/Cpu.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <cmath>

using llvm::formatv;
namespace json = llvm::json;

namespace nautilus::run {

/// What each CPU thread may keep to itself without its counting as workspace.
static constexpr int64_t kFreeScratchBytes = 4 << 20;

std::string formatSizes(const SizeMap &sizes, llvm::StringRef separator) {
  auto format = [](const auto &size) { return size.first + "=" + llvm::itostr(size.second); };
  return llvm::join(llvm::map_to_vector(sizes, format), separator);
}

void Report::describe(const Module &module, const Variant &chosen) {
  variant = chosen.guarded ? "aligned" : "general";
  kernels = chosen.launches;
  std::vector<int64_t> offsets;
  workspaceBytes = layOutWorkspace(chosen, nautilus::typicalSizes(module), offsets);
  int64_t scratch = kFreeScratchBytes;
  for (const Launch &launch : kernels)
    scratch = std::max<int64_t>(scratch, launch.threads ? 0 : launch.scratchBytes);
  workspaceBytes += (scratch - kFreeScratchBytes) * availableCpuThreads();
}

bool Report::failed() const {
  return llvm::any_of(results,
                      [](const ResultReport &r) { return r.verdict && !r.verdict->comparison.passed; });
}

static json::Value text(llvm::StringRef value) {
  return value.empty() ? json::Value(nullptr) : json::isUTF8(value) ? value.str() : json::fixUTF8(value);
}

/// JSON has no infinity.
static json::Value number(double value) { return std::isfinite(value) ? json::Value(value) : nullptr; }

static json::Value toJson(const SizeMap &sizes) {
  json::Object object;
  for (const auto &[name, value] : sizes)
    object[json::fixUTF8(name)] = value;
  return object;
}

static json::Value toJson(const Launch &launch) {
  json::Object kernel{{"name", text(launch.kernel)}};
  kernel[launch.threads ? "shared_bytes" : "scratch_bytes"] = launch.scratchBytes;
  if (launch.threads) {
    kernel["threads"] = launch.threads;
    kernel["persistent"] = launch.persistent;
  }
  if (launch.registers >= 0) {
    kernel["registers"] = launch.registers;
    kernel["spill_bytes"] = std::max(launch.spillBytes, 0);
  }
  return kernel;
}

static json::Value toJson(const ResultReport &result) {
  json::Object object{{"name", text(result.name)}, {"type", result.type}};
  if (result.tolerance)
    object["tolerance"] = number(result.tolerance->relative);
  if (const std::optional<Verdict> &verdict = result.verdict) {
    object["verified"] = verdict->comparison.passed;
    object["mismatches"] = verdict->comparison.mismatches;

    object["rms_error"] = number(verdict->comparison.rmsError);
    object["worst"] = json::Object{{"at", json::Array(verdict->at)},
                                   {"error", number(verdict->comparison.worstError)},
                                   {"actual", text(verdict->actual)},
                                   {"expected", text(verdict->expected)}};
  }
  return object;
}

void Report::printJson(llvm::raw_ostream &out) const {
  auto each = [](const auto &list) {
    return json::Array(llvm::map_range(list, [](auto &x) { return toJson(x); }));
  };
  json::Object object{{"name", text(name)},
                      {"target", text(target)},
                      {"executed_on", text(executedOn)},
                      {"machine", text(machine)},
                      {"variant", text(variant)},
                      {"kernels", each(kernels)},
                      {"workspace_bytes", workspaceBytes},
                      {"counters", nullptr},
                      {"compile_seconds", compileSeconds},
                      {"measured_seconds", measuredSeconds},
                      {"predicted_seconds", predictedSeconds},
                      {"cached", cached},
                      {"tuned", recorded || tuning},
                      {"tuning", tuning ? tuning->toJson() : nullptr},
                      {"static_sizes", toJson(staticSizes)},
                      {"typical_sizes", toJson(typicalSizes)},
                      {"run_sizes", toJson(runSizes)},
                      {"results", each(results)},
                      {"stray_reads", strayReads},
                      {"warnings", json::Array(llvm::map_range(warnings, text))},
                      {"explanation", json::Array(llvm::map_range(explanation, text))},
                      {"error", text(error)}};
  if (counters)
    object["counters"] = json::Object{{"tensor_core_flops", counters->tensorCoreFlops},
                                      {"scalar_flops", counters->scalarFlops},
                                      {"bank_conflicts", counters->bankConflicts},
                                      {"global_bytes", counters->globalBytes},
                                      {"dram_bytes", counters->dramBytes}};
  if (lineCounts) {
    llvm::SmallVector<llvm::StringRef> lines;
    llvm::StringRef(forms).split(lines, '\n', -1, /*KeepEmpty=*/false);
    object["line_counts"] = json::Array(*lineCounts);
    object["instruction_forms"] = json::Array(lines);
  }
  if (!shapes.empty()) {
    json::Object types;
    for (const auto &[tensor, type] : shapes)
      types[tensor] = type;
    object["shapes"] = std::move(types);
  }
  out << formatv("{0:2}\n", json::Value(std::move(object)));
}

static std::string threeDigits(double value) {
  std::string digits;
  llvm::raw_string_ostream(digits) << llvm::format("%.3g", value);
  return digits;
}

/// "537 MFLOP", "1.2 ms"
static std::string withPrefix(double value, llvm::StringRef unit) {
  static constexpr const char *kPrefixes[] = {"n", "u", "m", "", "k", "M", "G", "T"};
  int step =
      value > 0 ? std::clamp<int>(std::floor(std::log10(value / 0.9995) / 3), -3, unit == "s" ? 0 : 4) : 0;
  return threeDigits(value / std::pow(1000, step)) + " " + kPrefixes[step + 3] + unit.str();
}

static std::string summarize(const Launch &launch) {
  if (!launch.threads)
    return launch.kernel;
  std::string line = formatv("{0}: {1} threads, {2} of shared memory", launch.kernel, launch.threads,
                             formatBytes(launch.scratchBytes));
  if (launch.registers >= 0)
    line += formatv(", {0} registers, {1}", launch.registers,
                    launch.spillBytes > 0 ? formatBytes(launch.spillBytes) + " spilled" : "no spills");
  return line;
}

static std::string summarize(const ResultReport &result) {
  std::string line =
      result.name + ": " + result.type + (result.file.empty() ? "" : ", written to " + result.file);
  if (!result.verdict)
    return line;
  const Comparison &comparison = result.verdict->comparison;
  if (!comparison.passed)
    return line + ", FAILED verification";
  if (comparison.mismatches)
    return line + formatv(", verified but for {0} elements, as allowed", comparison.mismatches).str();
  if (comparison.worstError == 0)
    return line + ", verified: equal to the reference";
  return line + formatv(", verified: worst error {0} at {1}, tolerance {2}",
                        threeDigits(comparison.worstError), toString(result.verdict->at),
                        threeDigits(result.tolerance->relative))
                    .str();
}

void Report::printSummary(llvm::raw_ostream &out) const {
  auto row = [&](llvm::StringRef label, const llvm::Twine &value) {
    out << formatv("  {0,-10} {1}\n", label, value);
  };
  auto at = [](const SizeMap &sizes) { return sizes.empty() ? "" : ", at " + formatSizes(sizes); };
  for (const auto &[tensor, type] : shapes)
    out << tensor << ": " << type << "\n";
  if (!shapes.empty())
    return;

  out << name << (referenceOnly ? "" : " for " + target);
  if (compileSeconds)
    out << (cached ? ", from the cache in " : ", compiled in ") << withPrefix(*compileSeconds, "s");
  out << "\n";
  if (!staticSizes.empty())
    row("static", formatSizes(staticSizes));
  if (!typicalSizes.empty() && !referenceOnly)
    row("scheduled", "for " + formatSizes(typicalSizes));
  if (tuning)
    row("tuned", tuning->summarize([](double seconds) { return withPrefix(seconds, "s"); }));
  else if (recorded)
    row("tuned", "by an earlier search; --no-records ignores it");
  if (variant == "general")
    row("variant", "general: it takes any strides, alignment and sizes, and is the slower");
  for (const Launch &launch : kernels)
    row("kernel", summarize(launch));
  if (workspaceBytes)
    row("workspace", formatBytes(workspaceBytes));
  if (referenceOnly)
    row("ran", "in the reference interpreter" + at(runSizes));
  else if (executedOn == "emulator")
    row("ran",
        "in the emulator" + (emulatorForced ? "" : " (there is no " + target + " GPU here)") + at(runSizes));
  else if (!executedOn.empty())
    row("ran", "on the " + llvm::StringRef(executedOn).upper() + " (" + machine + ")" + at(runSizes));
  if (counters) {
    row("emulated", withPrefix(counters->tensorCoreFlops, "FLOP") + " on tensor cores and " +
                        withPrefix(counters->scalarFlops, "FLOP") + " off them, " +
                        llvm::utostr(counters->bankConflicts) + " bank conflicts");
    row("", formatBytes(counters->globalBytes) + " of global memory requested, " +
                formatBytes(counters->dramBytes) + " to or from DRAM");
  }
  if (predictedSeconds && !measuredSeconds)
    row("predicted",
        withPrefix(*predictedSeconds, "s") + " a call, by the analytic model" + at(typicalSizes));
  if (measuredSeconds)
    row("measured", withPrefix(*measuredSeconds, "s") + " a call, the median over " +
                        llvm::utostr(timedCalls) + " calls" + at(timedSizes));
  for (const ResultReport &result : results)
    row("result", summarize(result));
  if (strayReads.value_or(0))
    row("note",
        llvm::itostr(*strayReads) + " reads fell outside a tensor through a subscript from data, and gave 0");
}

void Report::printMismatches(llvm::raw_ostream &out) const {
  for (const ResultReport &result : results) {
    if (!result.verdict || result.verdict->comparison.passed)
      continue;
    const Verdict &verdict = *result.verdict;
    out << formatv("error: '{0}' ({1}) differs from the reference: ", result.name, result.type);
    if (verdict.comparison.mismatches > result.tolerance->mismatches)
      out << verdict.comparison.mismatches << " elements are out of tolerance";
    else
      out << "the relative rms error is " << threeDigits(verdict.comparison.rmsError) << ", and at most "
          << threeDigits(result.tolerance->relative / 5) << " is allowed";
    out << formatv("\nnote: the worst, at {0}, is {1} and should be {2}; the tolerance is {3}\n",
                   toString(verdict.at), verdict.actual, verdict.expected,
                   threeDigits(result.tolerance->relative));
    if (verdict.discontinuous)
      out << "note: it depends on a comparison or a rounding, where a tiny error can move a few elements by "
             "a whole "
             "step; --allow-mismatches N accepts N such\n";
  }
}

} // namespace nautilus::run

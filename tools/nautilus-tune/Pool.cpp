#include "Pool.h"

#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Device/Custom.h"
#include "nautilus/Import/Import.h"
#include "nautilus/Tuning/Keys.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
namespace json = llvm::json;

namespace nautilus::tuning {

static constexpr int64_t kPoolVersion = 1;

void Pool::open(StringRef fileName, const ProgramOptions &options, int threads, MLIRContext &context) {
  if (!(specs = readSpecs(text, fileName, &context)))
    throw AlreadyReported();
  auto named = llvm::filter_to_vector(
      specs->getOps<SpecOp>(), [&](SpecOp spec) { return entry.empty() || spec.getSymName() == entry; });
  if (named.size() != 1)
    throw InputError("choose one of the specs of '" + fileName.str() + "' with --entry");
  if (!findDevice(options.target))
    throw InputError("there is no target '" + options.target + "'");
  FailureOr<Problem> made = Problem::create(named.front(), options, threads);
  if (failed(made))
    throw AlreadyReported();
  problem = std::move(*made);
}

Pool Pool::fromArguments(const Arguments &arguments, MLIRContext &context) {
  Pool pool;
  pool.text = readFile(arguments.file());
  pool.entry = arguments.text("--entry");
  pool.open(arguments.file(),
            {arguments.text("--target", "cpu"), arguments.text("--precision", "default"), /*aligned=*/true,
             parseSizes(arguments.text("--size"))},
            std::min(4096.0, arguments.number("--threads", 0)), context);
  ProblemKey key = problemKey(pool.problem.spec, pool.problem.options);
  pool.name = key.name + " " + key.sizes;
  pool.family = arguments.text("--family", key.name);
  return pool;
}

/// The host that a pool was measured on, as a target.
static std::string addHost(const json::Object &cpu) {
  const Device *like = findDevice(cpu.getString("like").value_or(""));
  int64_t l1 = cpu.getInteger("l1_bytes").value_or(0), l2 = cpu.getInteger("l2_bytes").value_or(0);
  if (!like || !like->cpu || l1 <= 0 || l2 <= 0)
    throw InputError("a pool's 'cpu' needs the name of a target that it is 'like', and its caches' sizes");
  Device host = *like;
  host.name += llvm::formatv("-{0}-{1}", host.cpu->l1Bytes = l1, host.cpu->l2Bytes = l2);
  return addDevice(host).name;
}

Pool Pool::parse(StringRef line, StringRef where, MLIRContext &context) {
  llvm::Expected<json::Value> value = json::parse(line);
  if (!value)
    throw InputError(where.str() + " holds a line that is no JSON: " + llvm::toString(value.takeError()));
  const json::Object *object = value->getAsObject();
  if (!object || object->getInteger("version") != kPoolVersion)
    throw InputError(llvm::formatv("{0} holds no pools of version {1}", where, kPoolVersion));
  Pool pool;
  ProgramOptions options;
  std::string sizes;
  int threads = 1;
  json::Path::Root path("pool");
  json::ObjectMapper fields(*value, path);
  if (!fields.map("name", pool.name) || !fields.map("family", pool.family) ||
      !fields.map("spec", pool.text) || !fields.map("sizes", sizes) ||
      !fields.map("target", options.target) || !fields.map("provenance", pool.provenance) ||
      !fields.mapOptional("entry", pool.entry) || !fields.mapOptional("precision", options.precision) ||
      !fields.mapOptional("threads", threads))
    throw InputError(where.str() + ": " + llvm::toString(path.getError()));
  options.sizes = parseSizes(sizes);
  if (const json::Object *cpu = object->getObject("cpu"))
    options.target = addHost(*cpu);
  pool.open(pool.name, options, std::max(threads, 1), context);

  const json::Array none, *samples = object->getArray("samples");
  for (const json::Value &sample : samples ? *samples : none) {
    std::string schedule;
    double seconds = 0;
    if (json::ObjectMapper parts(sample, path);
        !parts || !parts.mapOptional("schedule", schedule) || !parts.map("seconds", seconds) || seconds <= 0)
      throw InputError(where.str() + ": a sample of '" + pool.name + "' needs its 'seconds', above 0");
    // With no schedule, it is a time of someone else's kernel for the same problem.
    if (const Candidate *candidate =
            schedule.empty() ? &pool.problem.space->byRules() : pool.problem.candidateOf(schedule))
      pool.samples.push_back({candidate, {Outcome::Timed, seconds}});
  }
  if (samples && pool.samples.size() < samples->size())
    llvm::errs() << llvm::formatv("warning: {0} schedules of '{1}' are no longer legal\n",
                                  samples->size() - pool.samples.size(), pool.name);
  return pool;
}

void Pool::forEach(ArrayRef<std::string> files, MLIRContext &context, function_ref<void(Pool)> take) {
  if (files.empty())
    throw InputError("name a file of pools; `nautilus-tune collect` writes one");
  for (const std::string &file : files) {
    std::string content = readFile(file);
    for (StringRef line : llvm::split(content, '\n'))
      if (!line.trim().empty())
        if (Pool pool = parse(line, "'" + file + "'", context); !pool.samples.empty())
          take(std::move(pool));
  }
}

json::Value Pool::toJson() const {
  json::Array list;
  for (const Trial &sample : samples)
    list.push_back(json::Object{{"schedule", printSchedule(sample.candidate->schedule)},
                                {"seconds", sample.outcome.seconds}});
  json::Object object{{"version", kPoolVersion},
                      {"name", name},
                      {"family", family},
                      {"spec", json::fixUTF8(text)},
                      {"entry", entry},
                      {"sizes", problemKey(problem.spec, problem.options).sizes},
                      {"target", problem.options.target},
                      {"precision", problem.options.precision},
                      {"threads", problem.threads},
                      {"provenance", provenance},
                      {"samples", std::move(list)}};
  if (const Device *host = problem.device; host == cpuDevices().data())
    for (const Device &other : cpuDevices().subspan(1))
      if (other.cpu->features == host->cpu->features)
        object["cpu"] = json::Object{
            {"like", other.name}, {"l1_bytes", host->cpu->l1Bytes}, {"l2_bytes", host->cpu->l2Bytes}};
  return object;
}

RankedGroup Pool::group() const {
  RankedGroup group;
  for (const Trial &sample : samples) {
    group.features.push_back(sample.candidate->features);
    group.scores.push_back(scoreOfSeconds(sample.candidate->analyticSeconds));
    group.seconds.push_back(sample.outcome.seconds);
  }
  return group;
}

} // namespace nautilus::tuning

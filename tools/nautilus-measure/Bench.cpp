#include "Bench.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <fstream>
#include <list>

namespace nautilus::measure {

static constexpr int kFirstPaces = 8;
static constexpr double kSampleSeconds = 2e-3;

static std::unique_ptr<Machine> openMachine(const std::string &target, bool onGpu, int threads) {
  std::unique_ptr<Machine> machine = onGpu ? openGpuFor(target) : openCpu(threads);
  if (!machine)
    throw InputError("there is no GPU here that runs " + target + " code");
  return machine;
}

Bench::Bench(std::vector<std::string> given, const Message &baseline) : outline(readModule(baseline.bytes)) {
  constexpr size_t kFirstLeeway = 4;
  const std::vector<double> &numbers = baseline.numbers;
  if (numbers.size() != kFirstLeeway + 3 * outline.results.size() || numbers[0] != kProtocolVersion ||
      given.size() != outline.inputs.size())
    throw InputError("this worker speaks version " + std::to_string(kProtocolVersion) +
                     " of the protocol, and was sent something else");
  machine = openMachine(outline.target, numbers[1] != 0, numbers[2]);
  usesThreadClock = numbers[1] == 0 && numbers[2] == 1;
  const std::vector<int64_t> sizes = typicalSizes(outline);
  for (size_t i = 0; i < given.size(); ++i) {
    if (std::ssize(given[i]) != denseBytes(outline.inputs[i], sizes))
      throw InputError("the input '" + outline.inputs[i].name + "' has the wrong length");
    shapes.push_back(shapeOf(outline.inputs[i], sizes));
    machine->upload(inputs.emplace_back(machine->allocate(given[i].size())).get(), given[i].data(),
                    given[i].size());
  }
  for (size_t i = 0; i < outline.results.size(); ++i) {
    const std::optional<size_t> input = outline.inputUpdatedBy(i);
    results.push_back(input ? Machine::Memory(inputs[*input].get(), [](char *) {})
                            : machine->allocate(denseBytes(outline.results[i], sizes)));
    initial.push_back(input ? given[*input] : "");
    const double *own = &numbers[kFirstLeeway + 3 * i];
    leeways.push_back({own[0], own[1], own[2]});
  }
  pacer.emplace(baseline.bytes, *this);
  expected = runOnce(*pacer);
  for (int i = 0; i < kFirstPaces; ++i)
    pace();
}

std::string Bench::machineName() const {
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; machine->kind() == Machine::Kind::Cpu && std::getline(processors, line);)
    if (size_t colon = line.find(": "); line.starts_with("model name") && colon != std::string::npos)
      return line.substr(colon + 2) + ", " + machine->name();
  return machine->name();
}

Bench::Loaded::Loaded(const std::string &file, Bench &bench)
    : executable(readModule(file), *bench.machine), call(executable) {
  std::vector<TensorView> views;
  for (size_t i = 0; i < bench.inputs.size(); ++i)
    views.push_back({bench.inputs[i].get(), bench.shapes[i]});
  std::vector<void *> addresses;
  for (const Machine::Memory &result : bench.results)
    addresses.push_back(result.get());
  call.bind(views, addresses);
  if (call.workspaceBytes() > bench.workspaceBytes) {
    bench.workspace = bench.machine->allocate(call.workspaceBytes());
    bench.workspaceBytes = call.workspaceBytes();
  }
}

double Bench::sample(Loaded &loaded, double leastSeconds) {
  constexpr double kMostCalls = 2000;
  const int calls = std::clamp(std::ceil(leastSeconds / std::max(loaded.seconds, 1e-9)), 1.0, kMostCalls);
  auto launches = [&] {
    for (int i = 0; i < calls; ++i)
      loaded.call.launch(workspace.get());
  };
  if (!usesThreadClock)
    return loaded.seconds = machine->time(launches) / calls;
  // This clock stands still while another process has the core.
  timespec start, end;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
  launches();
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
  return loaded.seconds = (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / calls;
}

std::vector<std::string> Bench::runOnce(Loaded &loaded) {
  // What a candidate fails to write must not be left over from the one before.
  std::vector<std::string> values;
  for (size_t i = 0; i < results.size(); ++i) {
    values.emplace_back(denseBytes(outline.results[i], typicalSizes(outline)), '\0');
    machine->fill(results[i].get(), 0xff, values[i].size());
    machine->upload(results[i].get(), initial[i].data(), initial[i].size());
  }
  machine->fill(workspace.get(), 0xff, loaded.call.workspaceBytes());
  sample(loaded, 0);
  machine->synchronize();
  for (size_t i = 0; i < results.size(); ++i)
    machine->download(values[i].data(), results[i].get(), values[i].size());
  return values;
}

std::string Bench::check(Loaded &loaded) {
  std::vector<std::string> values = runOnce(loaded);
  for (size_t i = 0; i < values.size(); ++i)
    if (std::string how = disagreement(values[i], expected[i], outline.results[i].element, leeways[i]);
        !how.empty())
      return "'" + outline.results[i].name + "' " + how;
  return "";
}

double Bench::pace() {
  const double seconds = sample(*pacer, kSampleSeconds);
  quietSeconds = std::min(quietSeconds, seconds);
  return seconds / quietSeconds;
}

/// Disturbances only add time, so the least counts. A shared machine can be slow for seconds on end, which
/// the baseline shows; a candidate that might be good then gets more chances.
Message Bench::time(const std::string &module, double bestSeconds) {
  constexpr double kQuiet = 1.05, kBehind[] = {2.5, 1.6, 1.3, 1.15};
  constexpr size_t kMostSamples = 16;
  Loaded loaded(module, *this);
  if (std::string how = check(loaded); !how.empty())
    return {"wrong", how};
  double least = loaded.seconds, slowness = 1;
  std::vector<double> corrected;
  for (size_t quiet = 0; quiet < std::size(kBehind) && corrected.size() < kMostSamples;
       quiet += slowness < kQuiet) {
    if (least / slowness >= kBehind[quiet] * bestSeconds && least >= kSampleSeconds)
      break;
    least = std::min(least, sample(loaded, kSampleSeconds));
    slowness = pace();
    corrected.push_back(loaded.seconds / slowness);
  }
  std::ranges::sort(corrected);
  return {"timed", "", {corrected.size() > 2 ? std::min(least, corrected[corrected.size() / 2]) : least}};
}

std::vector<Message> Bench::race(const std::vector<std::string> &modules, size_t rounds) {
  constexpr double kTurnSeconds = 5e-3;
  std::list<Loaded> entrants;
  std::vector<Message> answers;
  for (const std::string &module : modules) {
    std::string how = check(entrants.emplace_back(module, *this));
    answers.push_back({how.empty() ? "timed" : "wrong", how});
  }
  for (size_t round = 0; round < rounds; ++round) {
    Message *answer = answers.data();
    for (Loaded &loaded : entrants)
      (answer++)->numbers.push_back(sample(loaded, kTurnSeconds));
  }
  for (Message &answer : answers) {
    std::ranges::sort(answer.numbers);
    answer.numbers = {answer.numbers.at(rounds / 2)};
  }
  return answers;
}

} // namespace nautilus::measure

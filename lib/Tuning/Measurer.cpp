#include "nautilus/Tuning/Measurer.h"

#include "Child.h"

#include "nautilus/Module/Error.h"
#include "nautilus/Module/ModuleFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace nautilus {

/// A worker may have to find a cluster first.
static constexpr double kStartSeconds = 300;

static std::string localWorker() {
  std::string program = llvm::sys::fs::getMainExecutable(nullptr, nullptr), quoted = "'";
  for (char c : llvm::sys::path::parent_path(program))
    quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "/nautilus-measure'";
}

Measurer::Measurer(const Problem &problem, MeasureOptions chosen)
    : problem(problem), options(std::move(chosen)) {
  if (options.worker.empty())
    options.worker = localWorker();
  prepareSetUp();
  startWorker();
}

Measurer::~Measurer() = default;

void Measurer::prepareSetUp() {
  // In this process, so that the copies that compile the others find LLVM set up.
  const Candidate &first = problem.space->byRules();
  const Problem::Compiled &baseline = compiled[&first] = problem.compile(first);
  if (baseline.module.empty())
    throw InputError("there is nothing to tune from, since the default schedule fails: " +
                     baseline.objection);
  Module module = readModule(baseline.module);

  std::string reason;
  ScopedDiagnosticHandler keep(problem.spec->getContext(), [&](Diagnostic &error) { reason = error.str(); });
  FailureOr<reference::Inputs> inputs =
      reference::generateInputs(problem.spec, *resolveSizes(problem.spec, problem.options.sizes),
                                options.seed, std::move(options.inputs));
  if (failed(inputs))
    throw InputError("cannot make inputs of the typical sizes to tune with: " + reason);
  double narrowest = 0;
  for (const Buffer &input : module.inputs) {
    setUp.push_back({"input", HostTensor::from(inputs->extract(input.name).mapped()).bytes});
    narrowest = std::max(
        narrowest,
        toleranceOf(isReal(input.element) && bytesOf(input.element) == 1 ? Element::BF16 : input.element));
  }

  const auto &gpu = problem.device->gpu;
  std::vector<double> numbers = {kProtocolVersion, gpu ? 1.0 : 0.0, double(problem.threads),
                                 options.patienceSeconds};
  for (const Buffer &result : module.results) {
    Tolerance tolerance{isReal(result.element) ? std::max(narrowest, toleranceOf(result.element)) : 0};
    tolerance = options.tolerances.try_emplace(result.name, tolerance).first->second;
    numbers.insert(numbers.end(), {tolerance.relative, tolerance.absolute, double(tolerance.mismatches)});
  }
  setUp.push_back({"baseline", baseline.module, numbers});
}

void Measurer::startWorker() {
  worker = std::make_unique<Child>(options.worker);
  for (const Message &message : setUp)
    if (!worker->send(message, kStartSeconds))
      break;
  std::optional<Message> answer = worker->receive(kStartSeconds + options.patienceSeconds);
  if (!answer || answer->verb != "ready")
    throw InputError("the worker `" + options.worker + "` could not run the default schedule: " +
                     (answer               ? answer->bytes
                      : worker->timedOut() ? "it did not answer"
                                           : "it ended"));
  machineName = answer->bytes.empty() ? "an unnamed machine" : llvm::json::fixUTF8(answer->bytes);
}

static std::optional<Outcome> outcomeOf(const std::optional<Message> &answer) {
  if (answer && answer->verb == "timed" && answer->numbers.size() == 1 && std::isfinite(answer->numbers[0]))
    return Outcome{Outcome::Timed, std::max(answer->numbers[0], 1e-12)};
  for (Outcome::Status status : {Outcome::Wrong, Outcome::Crashed, Outcome::Hung})
    if (answer && answer->verb == Outcome::kStatusNames[status])
      return Outcome{status, INFINITY, answer->bytes};
  return std::nullopt;
}

void Measurer::run(Batch batch, const Message &order, double seconds, Receiver receive) {
  auto missing =
      llvm::filter_to_vector(batch, [&](const Candidate *each) { return !compiled.contains(each); });
  for (auto [candidate, made] :
       llvm::zip_equal(missing, problem.compileApart(missing, options.patienceSeconds)))
    compiled[candidate] = std::move(made);
  SmallVector<const Candidate *> runnable;
  for (const Candidate *candidate : batch)
    if (compiled[candidate].module.empty())
      receive({candidate, {Outcome::Refused, INFINITY, compiled[candidate].objection}});
    else
      runnable.push_back(candidate);

  // Answers come in order, so the first without one is to blame for the worker's end.
  for (Batch queue = runnable; !queue.empty();) {
    if (!worker)
      startWorker();
    if (llvm::all_of(queue,
                     [&](auto *each) { return worker->send({"module", compiled[each].module}, seconds); }))
      worker->send(order, seconds);
    while (worker && !queue.empty()) {
      std::optional<Message> answer = worker->receive(seconds);
      std::optional<Outcome> outcome = outcomeOf(answer);
      if (!outcome) {
        outcome = {worker->timedOut() ? Outcome::Hung : Outcome::Crashed, INFINITY,
                   answer ? answer->bytes : ""};
        worker.reset();
      }
      receive({queue.consume_front(), *outcome});
    }
  }
}

void Measurer::evaluate(Batch batch, double bestSeconds, Receiver receive) {
  run(batch, {"time", "", {bestSeconds}}, options.patienceSeconds, [&](const Trial &trial) {
    // Only those near the best may be needed again.
    if (trial.outcome.seconds > 1.1 * bestSeconds)
      compiled.erase(trial.candidate);
    receive(trial);
  });
}

void Measurer::race(Batch batch, Receiver receive) {
  run(batch, {"race", "", {double(options.raceRounds)}}, options.patienceSeconds * batch.size(), receive);
}

} // namespace nautilus

#include "nautilus/Tuning/Problem.h"

#include "Child.h"

#include "nautilus/Analysis/Program.h"
#include "nautilus/Compiler/Compiler.h"
#include "nautilus/Compiler/Pipeline.h"
#include "nautilus/Compiler/ScheduleFile.h"
#include "nautilus/Module/ModuleFile.h"
#include "nautilus/Module/Shapes.h"
#include "nautilus/Runtime/Cpu.h"

#include <deque>

using namespace mlir;

namespace nautilus {

int processorsOf(const Device &device, int threads) {
  return device.gpu ? device.processors : threads ? threads : availableCpuThreads();
}

FailureOr<Problem> Problem::create(SpecOp spec, ProgramOptions options, int threads) {
  options.schedule = {};
  FailureOr<Compiler> compiler = Compiler::create(spec, options);
  if (failed(compiler))
    return failure();
  DictionaryAttr sizes = *resolveSizes(spec, options.sizes);
  for (NamedAttribute size : sizes)
    options.sizes[size.getName().str()] = cast<IntegerAttr>(size.getValue()).getInt();
  Problem problem{spec, options, findDevice(options.target), threads ? threads : availableCpuThreads()};

  options.aligned = compiler->outline().variants[compiler->typicalVariant()].guarded;
  OwningOpRef<ModuleOp> holder = ModuleOp::create(spec.getLoc());
  OpBuilder builder = OpBuilder::atBlockEnd(holder->getBody());
  const Device &device = *problem.device;
  problem.space = ScheduleSpace::create(
      *prepare(builder, spec, options),
      ArrayRef(pipelineSteps(device)).take_front(schedulingStepCount(device)), processorsOf(device, threads));
  if (!problem.space)
    return failure();
  return problem;
}

Problem::Compiled Problem::compile(const Candidate &candidate) const {
  Compiled compiled;
  ScopedDiagnosticHandler keep(spec->getContext(), [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
      compiled.objection = diagnostic.str();
  });
  ProgramOptions chosen = options;
  chosen.schedule = candidate.schedule;
  FailureOr<Compiler> compiler = Compiler::create(spec, chosen);
  if (failed(compiler))
    return compiled;
  FailureOr<Variant> variant = compiler->compileVariant(compiler->typicalVariant());
  if (failed(variant))
    return compiled;
  Module module = compiler->outline();
  if (!admits(module, *variant, typicalSizes(module)))
    return {"", "the typical sizes fail its guard"};
  for (const Launch &launch : variant->launches)
    if (launch.spillBytes > 0)
      compiled.objection = llvm::formatv("'{0}' spills {1} bytes", launch.kernel, launch.spillBytes);
  // A Module's last variant has no guard, and this one is only ever run where its guard holds.
  variant->guarded = false;
  variant->requirements.clear();
  module.variants = {std::move(*variant)};
  compiled.module = writeModule(module);
  return compiled;
}

std::vector<Problem::Compiled> Problem::compileApart(ArrayRef<const Candidate *> candidates,
                                                     double seconds) const {
  std::vector<Compiled> results;
  std::deque<Child> running;
  for (size_t started = 0; results.size() < candidates.size(); running.pop_front()) {
    for (; started < candidates.size() && running.size() < static_cast<size_t>(threads); ++started)
      running.emplace_back(function_ref<Message()>([&] {
        Compiled compiled = compile(*candidates[started]);
        return Message{"compiled", compiled.module + compiled.objection, {double(compiled.module.size())}};
      }));
    if (std::optional<Message> answer = running.front().receive(seconds)) {
      size_t split = answer->numbers.at(0);
      results.push_back({answer->bytes.substr(0, split), answer->bytes.substr(split)});
    } else {
      results.push_back(
          {"", running.front().timedOut() ? "compiling it took too long" : "the compiler crashed"});
    }
  }
  return results;
}

const Candidate *Problem::candidateOf(StringRef text) const {
  ScopedDiagnosticHandler silence(spec->getContext(), [](Diagnostic &) {});
  ScheduleAttr schedule = parseSchedule(text, "a stored schedule", spec->getContext());
  return schedule ? space->complete(schedule) : nullptr;
}

} // namespace nautilus

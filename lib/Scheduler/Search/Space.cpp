// A schedule is completed by running the passes on a copy of the program. Fusion is the dear part, and few
// changes touch it, so its outcome is kept.
#include "nautilus/Scheduler/Space.h"

#include "Moves.h"

#include "nautilus/Analysis/KernelShape.h"
#include "nautilus/Analysis/Program.h"
#include "nautilus/Scheduler/Tiles.h"

using namespace mlir;

namespace nautilus {

using namespace search;

struct ScheduleSpace::Fused {
  OwningOpRef<ProgramOp> program;
  Structure structure;
  SmallVector<FusionAttr> neighbours;
};

static ScheduleAttr scheduleWith(FusionAttr fusion, MLIRContext *context) {
  return ScheduleAttr::get(context, kScheduleVersion, fusion, {}, {});
}

/// Notes what the step is about to decide on.
static void observe(StringRef step, ProgramOp program, Structure &structure) {
  Builder b(program.getContext());
  if (step == "nautilus-choose-fusion")
    for (DefineOp define : program.getOps<DefineOp>())
      structure.definitions.push_back(b.getStringAttr(define.getTensor().label()));
  if (step != "nautilus-choose-splits")
    return;
  for (KernelOp kernel : program.getOps<KernelOp>()) {
    structure.loops[kernel.getSymNameAttr()] = llvm::range_size(kernel.getOps<LoopOp>());
    kernel.walk([&](StateOp state) {
      StringAttr name = b.getStringAttr(state.getState().label());
      if (state.getRepairAttr() && llvm::is_contained(structure.definitions, name))
        structure.rolled.push_back(name);
    });
  }
}

static size_t kinshipOf(ScheduleAttr schedule) {
  llvm::hash_code hash = llvm::hash_combine(schedule.getFusion(), schedule.getRoles());
  if (ArrayAttr tilings = schedule.getTilings())
    for (TilingAttr tiling : tilings.getAsRange<TilingAttr>())
      hash = llvm::hash_combine(hash, tiling.getTiles());
  return hash;
}

ScheduleSpace::~ScheduleSpace() = default;

std::unique_ptr<ScheduleSpace> ScheduleSpace::create(ProgramOp program, ArrayRef<Step> steps,
                                                     int processors) {
  std::unique_ptr<ScheduleSpace> space(new ScheduleSpace);
  space->prepared = program.clone();
  space->processors = processors;
  const Step *tiles = llvm::find_if(steps, [](const Step &step) { return step.name == kChooseTiles; });
  // Assembling is too dear for any schedule but the rules' own.
  const Step *spills =
      std::find_if(steps.begin(), tiles, [](const Step &step) { return step.name == kAvoidSpills; });
  space->fusionSteps.assign(steps.begin(), spills);
  space->laterSteps.assign(tiles, steps.end());
  ScopedDiagnosticHandler onlyErrors(program.getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  if (Fused *fused = space->fuse({})) {
    OwningOpRef<ProgramOp> fitted = fused->program->clone();
    if (spills == tiles || succeeded(spills->run(*fitted)))
      space->first = space->finish(*fused, scheduleOf(*fitted));
  }
  return space->first ? std::move(space) : nullptr;
}

ScheduleSpace::Fused *ScheduleSpace::fuse(FusionAttr fusion) {
  ScheduleAttr key = scheduleWith(fusion, prepared->getContext());
  if (auto [known, isNew] = structureOf.try_emplace(key); !isNew)
    return known->second;
  auto fused = std::make_unique<Fused>();
  fused->program = prepared->clone();
  ProgramOp program = *fused->program;
  Structure &structure = fused->structure;
  program.setScheduleAttr(key);
  for (const Step &step : fusionSteps) {
    observe(step.name, program, structure);
    if (failed(step.run(program)))
      return nullptr;
  }
  structure.fusion = scheduleOf(program).getFusion();
  for (KernelOp kernel : program.getOps<KernelOp>()) {
    KernelShape shape(kernel);
    for (auto [index, length] : shape.lengths)
      structure.indices[kernel.getSymNameAttr()].push_back(
          {StringAttr::get(program.getContext(), index.label()), length,
           llvm::is_contained(shape.parallel, index)});
  }
  fused->neighbours = otherFusions(structure);
  structureOf[key] = structureOf[scheduleWith(structure.fusion, program.getContext())] = fused.get();
  return structures.emplace_back(std::move(fused)).get();
}

OwningOpRef<ProgramOp> ScheduleSpace::tile(Fused &fused, ScheduleAttr partial) const {
  OwningOpRef<ProgramOp> program = fused.program->clone();
  program->setScheduleAttr(ScheduleAttr::get(partial.getContext(), kScheduleVersion, fused.structure.fusion,
                                             partial.getTilings(), partial.getRoles()));
  for (const Step &step : laterSteps)
    if (failed(step.run(*program)))
      return nullptr;
  return program;
}

Workload ScheduleSpace::workloadOf(const Candidate &candidate) {
  ScopedDiagnosticHandler silence(prepared->getContext(), [](Diagnostic &) {});
  return countWork(*tile(*fuse(candidate.schedule.getFusion()), candidate.schedule));
}

const Candidate *ScheduleSpace::finish(Fused &fused, ScheduleAttr partial) {
  OwningOpRef<ProgramOp> program = tile(fused, partial);
  if (!program)
    return nullptr;
  ScheduleAttr schedule = scheduleOf(*program);
  if (const Candidate *known = completions.lookup(schedule))
    return known;
  const Device &device = deviceOf(*program);
  Workload workload = countWork(*program);
  std::vector<KernelEstimate> estimates = estimate(workload, device);
  candidates.push_back(
      std::make_unique<Candidate>(Candidate{schedule, totalSeconds(timesOf(estimates), processors),
                                            featuresOf(workload, estimates, device), kinshipOf(schedule)}));
  double &pressure = pressures[candidates.back().get()];
  for (const KernelEstimate &kernel : estimates)
    pressure = std::max(pressure, kernel.pressure);
  return completions[schedule] = candidates.back().get();
}

const Candidate *ScheduleSpace::complete(ScheduleAttr partial) {
  if (auto known = completions.find(partial); known != completions.end())
    return known->second;
  ScopedDiagnosticHandler silence(partial.getContext(), [](Diagnostic &) {});
  Fused *fused = fuse(partial.getFusion());
  const Candidate *candidate = fused ? finish(*fused, partial) : nullptr;
  return completions[partial] = candidate;
}

/// Code for tiles that are far too large takes long to make, and is never the fastest.
const Candidate *ScheduleSpace::ifPlausible(const Candidate *candidate) const {
  double limit = std::max(deviceOf(*prepared).gpu ? 1.1 : 4.0, pressures.lookup(first));
  return candidate && pressures.lookup(candidate) <= limit ? candidate : nullptr;
}

std::vector<const Candidate *> ScheduleSpace::seeds() {
  constexpr size_t kMostSeeds = 48;
  if (seedList.empty()) {
    SetVector<const Candidate *> found;
    found.insert(first);
    for (FusionAttr fusion : ArrayRef(structures.front()->neighbours).take_front(kMostSeeds))
      if (const Candidate *seed = complete(scheduleWith(fusion, fusion.getContext())))
        found.insert(seed);
    seedList.assign(found.begin(), found.end());
  }
  return seedList;
}

const Candidate *ScheduleSpace::vary(const Candidate &parent, const Candidate &mate, Random &random) {
  ScopedDiagnosticHandler silence(prepared->getContext(), [](Diagnostic &) {});
  ScheduleAttr schedule = parent.schedule;
  Fused &fused = *fuse(schedule.getFusion());
  if (!fused.neighbours.empty() && random.oneIn(12)) {
    Fused *other = fuse(random.among(fused.neighbours));
    return other ? ifPlausible(complete(carryTiles(schedule, other->structure))) : nullptr;
  }
  bool crosses = &mate != &parent && mate.schedule.getFusion() == schedule.getFusion() && random.oneIn(6);
  return ifPlausible(complete(crosses
                                  ? crossTiles(schedule, mate.schedule, random)
                                  : changeKernel(schedule, fused.structure, deviceOf(*prepared), random)));
}

const Candidate *ScheduleSpace::draw(Random &random) {
  constexpr size_t kMostChanges = 8;
  ScheduleAttr schedule = (random.oneIn(3) ? random.among(seeds()) : first)->schedule;
  const Structure &structure = fuse(schedule.getFusion())->structure;
  for (size_t changes = 1 + random.below(kMostChanges); changes > 0; --changes)
    schedule = changeKernel(schedule, structure, deviceOf(*prepared), random);
  return ifPlausible(complete(schedule));
}

} // namespace nautilus

#include "nautilus/Report/Page.h"

#include "Charts.h"

using namespace mlir;

namespace nautilus::report {

static constexpr StringLiteral kHead = R"(<!DOCTYPE html>
<html lang='en'>
<head>
<meta charset='utf-8'>
<meta name='viewport' content='width=device-width, initial-scale=1'>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2430; --faint: #5d6878; --panel: #f1f4f8;
        --line: #d5dbe4; --accent: #0b6fb8; --bad: #c22f1c }
@media (prefers-color-scheme: dark) {
  :root { --paper: #14181f; --ink: #e4e9f0; --faint: #9aa6b6; --panel: #202733; --line: #384252;
          --accent: #62b4f0; --bad: #ff8a78 } }
body { max-width: 920px; margin: 24px auto; padding: 0 16px; font: 14px/1.5 system-ui, sans-serif;
       background: var(--paper); color: var(--ink); overflow-wrap: anywhere }
h1 { margin: 0 } h2 { margin: 26px 0 8px; border-bottom: 1px solid var(--line) } h3 { margin: 14px 0 2px }
p { margin: 6px 0 } small, .note, th { color: var(--faint); font-weight: normal } small { font-size: 13px }
code, pre { font: 12.5px ui-monospace, monospace; background: var(--panel); border-radius: 3px; padding: 1px 5px }
pre { white-space: pre-wrap; padding: 10px }
.flow { display: grid; grid-template-columns: 1fr auto 4fr auto 1fr; gap: 12px; align-items: center; margin: 8px 0 }
.flow > :first-child { text-align: right }
.kernel { border: 1.5px solid var(--accent); border-radius: 6px; padding: 6px 12px }
table { width: 100%; border-collapse: collapse } .bad { color: var(--bad) }
th, td { text-align: left; vertical-align: top; padding: 4px 12px 4px 0; border-bottom: 1px solid var(--line) }
meter { display: block; width: 100% }
svg { width: 100%; font-size: 12px } text { fill: var(--ink) } .faint { fill: var(--faint) }
.lane { fill: var(--panel) } .grid { stroke: var(--line) } .rule { stroke: var(--faint); stroke-dasharray: 3 3 }
.bar { fill: #10161f; text-anchor: middle; pointer-events: none } .tick { fill: var(--ink) }
.trip0 { fill: #7fbfee } .trip1 { fill: #f5c068 } .trip2 { fill: #dfa8cf } .trip3 { fill: #84d3b2 }
rect[rx] { stroke: var(--paper) } .point { fill: var(--accent) }
.roof { fill: none; stroke: var(--faint); stroke-width: 2 } .curve { fill: none; stroke: var(--accent); stroke-width: 2 }
</style>
)";

static Html listOf(const Names &names) {
  Html list;
  for (const std::string &name : names)
    list += Html("<code>{0}</code> ", name);
  return list;
}

static Html describe(const FusedLoopFacts &loop) {
  Html reductions;
  for (const ReductionFacts &each : loop.reductions)
    reductions += Html("{0}<code>{1}</code> {2}{3}", reductions.str().empty() ? "" : "; ", each.state,
                       each.reduction, each.isRepaired ? ", repaired" : "");
  return Html("<br>One pass over {0}{1}{2}: {3}", listOf(loop.indices), loop.isSplit ? "in pieces " : "",
              loop.skipsTiles ? "that skips masked tiles" : "", reductions);
}

static Html fusionSection(const Facts &facts) {
  Html section("<h2 id='fusion'>Fusion</h2>\n");
  Names onChip = facts.definitions;
  for (const KernelFacts &kernel : facts.kernels) {
    Html loops;
    for (const FusedLoopFacts &loop : kernel.loops)
      loops += describe(loop);
    section += Html("<div class='flow'><div>{0}</div>→<div class='kernel'><b>{1}</b> "
                    "<span class='note'>parallel</span> {2}<span class='note'>tiles</span> "
                    "{3}{4}</div>→<div>{5}</div></div>\n",
                    listOf(kernel.reads), kernel.name, listOf(kernel.parallel), listOf(kernel.tiles), loops,
                    listOf(kernel.stores));
    llvm::erase_if(onChip, [&](const std::string &name) { return llvm::is_contained(kernel.stores, name); });
  }
  if (!onChip.empty())
    section += Html("<p>Never stored under their own names: {0}</p>\n", listOf(onChip));
  return section;
}

static Html loopsSection(const Facts &facts) {
  Html section;
  for (const KernelFacts &kernel : facts.kernels)
    for (const PipelineFacts &loop : kernel.pipelines) {
      section += Html("<h3>{0}, over {1}</h3>\n", kernel.name, loop.name);
      if (!loop.obstacle.empty()) {
        section += Html("<p>Not reordered, because {0}.</p>\n", loop.obstacle);
        continue;
      }
      section +=
          Html("<p>{0}</p>\n{1}<p class='note'>A trip takes {2} cycles with the consumer groups in step, and "
               "holds up to {3} registers in a thread.{4}</p>\n",
               listOf(loop.order), drawTimeline(loop), loop.timing.interval,
               peakRegisters(loop.problem, loop.timing),
               loop.takesTurns ? " The groups take turns to issue, so each can fill the others' gaps." : "");
    }
  if (section.str().empty())
    return section;
  return Html(
      "<h2 id='loops'>Loops <small>predicted; a colour for each trip, ▼ issue, ▲ wait</small></h2>\n{0}",
      section);
}

static Html meter(double used, double most) {
  return Html("<meter value='{0}' max='{1}'></meter>", used, most);
}

static Html gpuResources(const KernelFacts &kernel, const Launch &launch, const GpuFacts &gpu) {
  auto kibibytes = [](auto bytes) { return double(bytes) / 1024; };
  Html channels, registers("<span class='note'>no assembler</span>");
  for (const ChannelFacts &channel : kernel.channels)
    channels += Html("<code>{0}</code> {1} × {2} KiB<br>", channel.name, channel.slots,
                     kibibytes(channel.bytes / channel.slots));
  if (launch.registers >= 0)
    registers = Html("{0} a thread, {1}{2}", launch.registers,
                     launch.spillBytes > 0 ? Html("<b class='bad'>{0} bytes spilled</b>", launch.spillBytes)
                                           : Html("no spills"),
                     meter(double(launch.registers) * launch.threads, gpu.registers));
  int64_t producers = launch.threads / 32 - kernel.warps;
  return Html("<td>{0}{1}</td><td>{2}</td><td>{3} of {4} KiB{5}</td><td>{6}</td>", kernel.warps,
              producers ? Html(" + {0} producer", producers) : Html(), registers,
              kibibytes(launch.scratchBytes), kibibytes(gpu.sharedBytes),
              meter(double(launch.scratchBytes), double(gpu.sharedBytes)), channels);
}

static Html resourcesSection(const Facts &facts, const Variant &variant) {
  const std::optional<GpuFacts> &gpu = facts.device->gpu;
  Html rows;
  for (auto [kernel, launch] : llvm::zip(facts.kernels, variant.launches))
    rows += Html("<tr><td><b>{0}</b></td><td>{1}{2}</td>{3}</tr>\n", kernel.name, kernel.tasks,
                 launch.persistent ? ", persistent" : "",
                 gpu ? gpuResources(kernel, launch, *gpu)
                     : Html("<td>{0} KiB</td>", double(launch.scratchBytes) / 1024));
  return Html("<h2 id='resources'>Resources <small>as compiled</small></h2>\n"
              "<table><tr><th>Kernel</th><th>Tasks</th>{0}</tr>\n{1}</table>\n",
              gpu ? Html("<th>Warps</th><th>Registers at launch</th><th>Shared memory</th><th>Rings</th>")
                  : Html("<th>Scratch for each thread</th>"),
              rows);
}

static Html rooflineSection(const Facts &facts, ArrayRef<double> seconds) {
  Html rows;
  for (auto [kernel, time] : llvm::zip(facts.kernels, seconds)) {
    auto rate = [&](double amount) { return time > 0 ? amount / time : 0; };
    rows += Html("<tr><td><b>{0}</b></td><td>{1}</td><td>{2} at {3}{4}</td><td>{5} at {6}</td></tr>\n",
                 kernel.name, withPrefix(time, "s"), withPrefix(kernel.flops, "FLOP"),
                 withPrefix(rate(kernel.flops), "FLOP/s"), kernel.usesMatrixUnits ? ", in products" : "",
                 withPrefix(kernel.bytes, "B"), withPrefix(rate(kernel.bytes), "B/s"));
  }
  return Html("<h2 id='roofline'>Roofline <small>predicted, for {0} "
              "processors</small></h2>\n{1}<table><tr><th>Kernel</th>"
              "<th>Predicted time</th><th>Work</th><th>Least memory traffic</th></tr>\n{2}</table>\n",
              facts.device->processors, drawRoofline(facts, seconds), rows);
}

Page::Page() : facts(std::make_unique<Facts>()) {}
Page::~Page() = default;

void Page::observe(StringRef pass, Operation *module) {
  for (auto program : module->getRegion(0).getOps<ProgramOp>())
    facts->observe(pass, program);
}

void Page::addSearch(ArrayRef<double> bestSeconds, StringRef machine) {
  facts->bestSeconds = bestSeconds.vec();
  facts->searchMachine = machine.str();
}

std::string Page::render(const Variant &variant, ArrayRef<KernelTime> times, StringRef schedule) const {
  auto seconds = llvm::map_to_vector(
      times, [&](const KernelTime &time) { return time.seconds(facts->device->processors); });
  Html page("<title>{0} for {1}</title>\n</head>\n<body>\n<h1>{0} <small>for {1}, {2} variant</small></h1>\n"
            "<p>{3}Predicted time: <b>{4}</b>{5}. <span class='note'>Predictions come from a model of the "
            "device, not "
            "from a clock.</span></p>\n",
            facts->name, facts->device->name, variant.guarded ? "aligned" : "general", listOf(facts->sizes),
            withPrefix(totalSeconds(times, facts->device->processors), "s"),
            facts->device->gpu ? Html() : Html(" on {0} cores", facts->device->processors));
  page += fusionSection(*facts);
  page += loopsSection(*facts);
  page += resourcesSection(*facts, variant);
  page += rooflineSection(*facts, seconds);
  if (!facts->bestSeconds.empty())
    page += Html("<h2 id='search'>Search <small>best time so far, measured on {0}</small></h2>\n{1}",
                 facts->searchMachine, drawSearch(facts->bestSeconds));
  page += Html("<h2 id='schedule'>Schedule</h2>\n<pre>{0}</pre>\n</body>\n</html>\n", schedule);
  return kHead.str() + page.str();
}

} // namespace nautilus::report

// llvm::cl is not used, since it would show and accept every option of the shared LLVM.
#include "Options.h"

#include "Layouts.h"

#include "nautilus/Dialect/Spec/SpecFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <variant>

using llvm::formatv;
using llvm::StringRef;

namespace nautilus::run {

void requireOneOf(StringRef name, llvm::ArrayRef<StringRef> known, const llvm::Twine &what) {
  if (llvm::is_contained(known, name))
    return;
  std::string message = formatv("there is no {0} '{1}'", what, name);
  if (StringRef close = closestName(name, known); !close.empty())
    message += formatv("; did you mean '{0}'?", close);
  else if (!known.empty())
    message += "; choose from " + llvm::join(known.take_front(50), ", ");
  throw InputError(message);
}

namespace {

using Action = void (*)(Options &, StringRef);

struct Flag {
  StringRef name, value, help;
  std::variant<bool Options::*, std::string Options::*, uint64_t Options::*, double Options::*,
               SizeMap Options::*, std::vector<Named> Options::*, Action>
      sets;
};

/// Stores a flag's value, by the type of its place.
struct Setter {
  Options &options;
  const Flag &flag;
  StringRef text;

  InputError refusal(StringRef wanted) const {
    return InputError(formatv("{0} takes {1}, not '{2}'", flag.name, wanted, text));
  }

  void operator()(Action action) const { action(options, text); }
  void operator()(bool Options::*place) const { options.*place = true; }
  void operator()(std::string Options::*place) const { options.*place = text.str(); }
  void operator()(uint64_t Options::*place) const {
    if (text.getAsInteger(10, options.*place))
      throw refusal("an integer from 0 up");
  }
  void operator()(double Options::*place) const {
    if (!llvm::to_float(text, options.*place) || !(options.*place >= 0))
      throw refusal("a number from 0 up");
  }
  void operator()(SizeMap Options::*place) const {
    for (StringRef size : llvm::split(text, ',')) {
      auto [name, digits] = size.split('=');
      int64_t value = 0;
      if (name.trim().empty() || digits.trim().getAsInteger(10, value) || value < 0)
        throw refusal("NAME=VALUE, with an integer from 0 up");
      (options.*place)[name.trim().str()] = value;
    }
  }
  void operator()(std::vector<Named> Options::*place) const {
    // A path may hold '=' too.
    auto [name, value] = text.split('=');
    Named named =
        text.contains('=') && !name.contains('/') ? Named{name.str(), value.str()} : Named{"", text.str()};
    if (named.value.empty())
      throw refusal(flag.value);
    (options.*place).push_back(named);
  }
};

void addTolerances(Options &options, StringRef list) {
  for (StringRef item : llvm::split(list, ',')) {
    auto [name, number] = item.contains('=') ? item.split('=') : std::pair(StringRef(), item);
    double &value = options.tolerances[name.str()];
    if (number.empty() || !llvm::to_float(number, value) || !(value >= 0))
      throw InputError(formatv("--tolerance takes [NAME=]X, with a number from 0 up, not '{0}'", item));
  }
}

void addPrintAfter(Options &options, StringRef list) {
  for (StringRef pass : llvm::split(list, ','))
    options.printAfter.push_back(pass.str());
}

/// An entry with no name is a heading.
const Flag kFlags[] = {
    {"", "", "What to compile"},
    {"--target", "T",
     "cpu (the default), sm_80, sm_90, sm_120, gfx942, or native: this machine's GPU, else its CPU",
     &Options::target},
    {"--entry", "NAME", "which spec, in a file that has several", &Options::entry},
    {"--size", "N=V,...", "a static size, or a dynamic size's typical value", &Options::sizes},
    {"--precision", "P", "strict, default or fast", &Options::precision},
    {"--schedule", "FILE", "use what `--emit schedule` wrote, perhaps edited", &Options::schedule},
    {"--solve", "SECONDS", "let Z3 find each GPU loop's best order, for so long a loop",
     &Options::solverSeconds},
    {"--variant", "V", "use only the variant that takes any layout (general), or only the aligned one",
     &Options::variant},
    {"--module", "FILE", "run the spec's saved module instead of compiling", &Options::module},
    {"", "", "Tuning, and what is kept between runs"},
    {"--tune", "N", "search with a budget of N measurements, and store the winner", &Options::tune},
    {"--tune-seconds", "S", "search for about that long; with --tune, until either is spent",
     &Options::tuneSeconds},
    {"--predict", "", "let the search run nothing, as it does without the target's GPU", &Options::predict},
    {"--cost-model", "FILE", "what `nautilus-tune train` wrote, or 'analytic' for none", &Options::costModel},
    {"--tune-worker", "COMMAND", "time the candidates through this, as on a Ray cluster",
     &Options::tuneWorker},
    {"--tune-batch", "N", "candidates to hand to the worker at once; 4 by default", &Options::tuneBatch},
    {"--tune-patience", "S", "give up a candidate that takes longer; 60 by default", &Options::tunePatience},
    {"--records", "FILE", "the tuning records, instead of those in the cache's folder", &Options::records},
    {"--no-records", "", "neither read nor write tuning records", &Options::noRecords},
    {"--cache-dir", "FOLDER", "instead of $NAUTILUS_CACHE_DIR or ~/.cache/nautilus", &Options::cacheFolder},
    {"--no-cache", "", "neither read nor write the kernel cache", &Options::noCache},
    {"", "", "Inputs and results"},
    {"--input", "NAME=FILE", "a .npy or .safetensors file, or a number for a scalar", &Options::inputs},
    {"--output", "NAME=FILE", "where to write a result", &Options::outputs},
    {"--run-size", "N=V,...", "a dynamic size of generated inputs; the schedule stays the same",
     &Options::runSizes},
    {"--seed", "N", "for generated inputs, the search and the emulator's interleaving", &Options::seed},
    {"--save-inputs", "PATH", "write the inputs to a .safetensors file, or to a folder as .npy",
     &Options::saveInputs},
    {"--layout", "[NAME=]L", "dense, padded, misaligned, transposed, strided, reversed, broadcast or far",
     &Options::layouts},
    {"", "", "Running"},
    {"--verify", "", "compare with the reference interpreter", &Options::verify},
    {"--tolerance", "[NAME=]X", "replaces the relative tolerance that the types give", addTolerances},
    {"--absolute-tolerance", "X", "a further error allowed in each element", &Options::absoluteTolerance},
    {"--allow-mismatches", "N", "elements of each result that may fail", &Options::mismatches},
    {"--reference", "", "run the reference interpreter alone", &Options::reference},
    {"--bench", "", "time the kernels", &Options::bench},
    {"--threads", "N", "CPU threads; all by default", &Options::threads},
    {"--emulate", "", "use the emulator even if there is a GPU", &Options::emulate},
    {"--interleavings", "N", "run N times, under N seeds in the emulator, and require the same bits",
     &Options::interleavings},
    {"--hardware-rounding", "", "make the emulator's products round as an H100's do",
     &Options::hardwareRounding},
    {"", "", "Looking inside"},
    {"--profile-lines", "", "add the emulator's count for each PTX line, and the forms it ran, to --json",
     &Options::profileLines},
    {"--explain", "", "print the compiler's decisions", &Options::explain},
    {"--report", "FILE.html", "write a page of the fusion, each loop's timeline, resources and a roofline",
     &Options::page},
    {"--compile-only", "", "compile for the spec's own sizes, and run nothing", &Options::compileOnly},
    {"--emit", "KIND", "write ptx, cubin, asm, llvm, mlir, schedule or module, and run nothing",
     &Options::emit},
    {"-o", "FILE", "where --emit writes; standard output by default", &Options::emitTo},
    {"--print-after", "PASS", "print the IR to standard error after that pass, or after 'all'",
     addPrintAfter},
    {"--list-passes", "", "print the target's passes", &Options::listPasses},
    {"--shapes", "", "print the type and shape of each definition", &Options::shapes},
    {"--json", "", "print one JSON object on standard output, and nothing else there", &Options::json},
    {"--help", "", "print this", &Options::help},
    {"--version", "", "print the version", &Options::version},
};

const Flag &findFlag(StringRef name) {
  llvm::SmallVector<StringRef> names;
  for (const Flag &flag : kFlags) {
    if (flag.name == (name == "-h" ? "--help" : name))
      return flag;
    if (!flag.name.empty())
      names.push_back(flag.name);
  }
  StringRef close = closestName(name, names);
  throw InputError(formatv("there is no flag '{0}'; {1}", name,
                           close.empty() ? "--help lists them" : "did you mean '" + close.str() + "'?"));
}

void checkTogether(const Options &o) {
  auto refuse = [](bool wrong, const char *message) {
    if (wrong)
      throw InputError(message);
  };
  requireOneOf(o.precision, {"strict", "default", "fast"}, "precision");
  if (!o.variant.empty())
    requireOneOf(o.variant, {"general", "aligned"}, "variant");
  if (!o.emit.empty())
    requireOneOf(o.emit, {"ptx", "cubin", "hsaco", "asm", "llvm", "mlir", "schedule", "module"},
                 "kind of output");
  for (const Named &layout : o.layouts)
    requireOneOf(layout.value, kLayoutNames, "layout");

  refuse(o.file.empty() && !o.listPasses,
         "name a spec, as in `nautilus-run examples/attention.mlir`; see --help");
  refuse(!o.emitTo.empty() && o.emit.empty(),
         "-o goes with --emit KIND; a result is written by --output NAME=FILE");
  bool toStandardOutput = !o.emit.empty() && (o.emitTo.empty() || o.emitTo == "-");
  refuse(toStandardOutput && o.json, "--emit with --json needs -o FILE");
  refuse(o.emitTo.empty() && (o.emit == "cubin" || o.emit == "module"),
         "that output is binary; give -o FILE");
  refuse((o.compileOnly || !o.emit.empty() || o.shapes) &&
             (o.verify || o.bench || o.reference || !o.outputs.empty() || !o.saveInputs.empty()),
         "--compile-only, --emit and --shapes run nothing, so they do not go with --verify, --bench, "
         "--reference, "
         "--output or --save-inputs");
  refuse(o.reference && (o.verify || o.bench),
         "--reference runs no kernel, so it has none to verify or to time");
  refuse(
      o.tunes() && (!o.schedule.empty() || !o.module.empty() || o.reference || o.shapes),
      "--tune searches for a schedule, so it does not go with --schedule, --module, --reference or --shapes");
  refuse(!o.tunes() && (o.predict || !o.costModel.empty() || !o.tuneWorker.empty()),
         "--predict, --cost-model and --tune-worker go with --tune N");
  refuse(o.tuneBatch == 0 || o.tunePatience == 0, "--tune-batch and --tune-patience take a number above 0");
  refuse(o.noRecords && !o.records.empty(), "--no-records does not go with --records");
  refuse(o.page == "-", "--report writes a file; give its name");
  refuse(!o.page.empty() && (o.shapes || o.reference),
         "--shapes and --reference compile nothing for --report to show");
  refuse(o.threads > 4096, "--threads takes at most 4096");
  refuse(o.interleavings == 0, "--interleavings takes an integer from 1 up");
}

} // namespace

Options parseOptions(llvm::ArrayRef<StringRef> arguments) {
  Options options;
  while (!arguments.empty()) {
    StringRef argument = arguments.consume_front();
    if (!argument.starts_with("-") || argument == "-") {
      if (!options.file.empty())
        throw InputError(
            formatv("one file is taken, and '{0}' is a second after '{1}'", argument, options.file));
      options.file = argument;
      continue;
    }
    auto [name, value] = argument.split('=');
    const Flag &flag = findFlag(name);
    if (flag.value.empty() && argument.contains('='))
      throw InputError(formatv("{0} takes no value", name));
    if (!flag.value.empty() && !argument.contains('=') && !arguments.empty() &&
        !arguments.front().starts_with("--"))
      value = arguments.consume_front();
    if (!flag.value.empty() && value.empty())
      throw InputError(formatv("{0} needs a value: {0} {1}", name, flag.value));
    std::visit(Setter{options, flag, value}, flag.sets);
  }
  if (!options.help && !options.version)
    checkTogether(options);
  return options;
}

void printHelp(llvm::raw_ostream &out) {
  out << "usage: nautilus-run SPEC|MODULE [flags]\n\nCompiles a spec and runs it, or runs a saved module.\n";
  for (const Flag &flag : kFlags)
    if (flag.name.empty())
      out << "\n" << flag.help << "\n";
    else
      out << formatv("  {0,-24} {1}\n", (flag.name + " " + flag.value).str(), flag.help);
  out << "\nExit status: 0 on success, 1 for an error in the input, 2 for a failed verification or a "
         "fault.\n";
}

} // namespace nautilus::run

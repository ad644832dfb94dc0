#include "nautilus/Compiler/ScheduleFile.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace nautilus {

/// MLIR's parser recurses on brackets; a schedule needs five levels.
static constexpr int kDeepestNesting = 32;

static bool isNestedTooDeeply(StringRef text) {
  int depth = 0;
  return llvm::any_of(text, [&](char c) {
    depth = std::max(0, depth + StringRef("<[{(").contains(c) - StringRef(">]})").contains(c));
    return depth > kDeepestNesting;
  });
}

/// MLIR matches the brackets of a dialect's attribute without regard to comments.
static std::string withoutComments(StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  std::string kept;
  for (StringRef line : llvm::split(text, '\n'))
    kept += line.split("//").first.rtrim().str() + "\n";
  return StringRef(kept).rtrim().str();
}

static bool holdsOnlyNames(ArrayAttr list) { return !list || llvm::all_of(list, llvm::IsaPred<StringAttr>); }

static bool holdsOnlyCounts(DictionaryAttr counts) {
  return !counts || llvm::all_of(counts, [](NamedAttribute entry) {
    auto count = dyn_cast<IntegerAttr>(entry.getValue());
    return count && count.getType().isSignlessInteger(64) && count.getInt() >= 1 &&
           count.getInt() <= INT32_MAX;
  });
}

template <typename Decision>
static LogicalResult checkOnePerKernel(ArrayAttr list, StringRef key, Location where) {
  llvm::StringSet<> kernels;
  for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>()) {
    auto decision = dyn_cast<Decision>(entry);
    if (!decision)
      return emitError(where) << "'" << key << "' holds " << entry << ", which is no #" << Decision::name;
    if (!kernels.insert(decision.getKernel()).second)
      return emitError(where) << "'" << key << "' has two entries for kernel " << decision.getKernel();
  }
  return success();
}

/// What the attribute's syntax leaves open. Whether a decision suits its kernel is for the passes to say.
static LogicalResult checkForm(ScheduleAttr schedule, Location where) {
  if (failed(checkOnePerKernel<TilingAttr>(schedule.getTilings(), "tilings", where)) ||
      failed(checkOnePerKernel<RolesAttr>(schedule.getRoles(), "roles", where)))
    return failure();
  if (FusionAttr fusion = schedule.getFusion(); fusion && !holdsOnlyNames(fusion.getPasses()))
    return emitError(where) << "'passes' is a list of names in quotes";
  if (ArrayAttr tilings = schedule.getTilings())
    for (TilingAttr tiling : tilings.getAsRange<TilingAttr>()) {
      if (!holdsOnlyNames(tiling.getOrder()) || !holdsOnlyNames(tiling.getReversed()))
        return emitError(where) << "'order' and 'reversed' of kernel " << tiling.getKernel()
                                << " are lists of names in quotes";
      if (!holdsOnlyCounts(tiling.getTiles()) || tiling.getGroup() < 1 || tiling.getGroup() > INT32_MAX)
        return emitError(where) << "each of the 'tiles' of kernel " << tiling.getKernel()
                                << ", and its 'group', must be an integer from 1 to 2^31 - 1";
    }
  return success();
}

ScheduleAttr parseSchedule(StringRef text, StringRef fileName, MLIRContext *context) {
  context->loadDialect<ScheduleDialect>();
  Location start = FileLineColLoc::get(context, fileName, 1, 1);
  std::string source = withoutComments(text);
  if (!StringRef(source).ltrim().starts_with("#schedule.plan") || isNestedTooDeeply(source)) {
    emitError(start) << "this is no schedule; `--emit schedule` writes one to start from";
    return {};
  }
  // The version comes first, since another version may not parse.
  SmallVector<StringRef, 2> version;
  if (llvm::Regex("version *= *([0-9]+)").match(source, &version) &&
      version[1] != llvm::itostr(kScheduleVersion)) {
    emitError(start) << "this schedule has version " << version[1] << " and this compiler reads version "
                     << kScheduleVersion << "; write a new one with `--emit schedule`";
    return {};
  }

  // parseAttribute names its buffer after the text, and prints errors itself. As a module's attribute, the
  // schedule gets neither treatment.
  std::string wrapped = "module attributes {nautilus.schedule =\n" + source + "\n} {}";
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(wrapped, fileName), {});
  Block block;
  std::string message;
  Location where = start;
  {
    ScopedDiagnosticHandler keepFirst(context, [&](Diagnostic &diagnostic) {
      if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()); place && message.empty())
        where = FileLineColLoc::get(context, fileName, std::max(place.getLine(), 2U) - 1, place.getColumn());
      if (message.empty())
        message = diagnostic.str();
    });
    (void)parseAsmSourceFile(sources, &block, ParserConfig(context));
  }
  auto schedule =
      block.empty() ? ScheduleAttr() : block.front().getAttrOfType<ScheduleAttr>("nautilus.schedule");
  if (!schedule || !message.empty()) {
    emitError(where) << "malformed schedule: " << message;
    return {};
  }
  return succeeded(checkForm(schedule, start)) ? schedule : ScheduleAttr();
}

ScheduleAttr readSchedule(StringRef path, MLIRContext *context) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (file)
    return parseSchedule((*file)->getBuffer(), path, context);
  emitError(UnknownLoc::get(context))
      << "cannot read the schedule '" << path << "': " << file.getError().message();
  return {};
}

std::string printSchedule(ScheduleAttr schedule) {
  auto print = [](Attribute decision) {
    std::string text;
    llvm::raw_string_ostream(text) << decision;
    // An integer without a type is an i64.
    for (size_t at = 0; (at = text.find(" : i64", at)) != std::string::npos;)
      text.erase(at, 6);
    return text;
  };
  std::string text = "#schedule.plan<\n  version = " + llvm::itostr(schedule.getVersion());
  if (schedule.getFusion())
    text += ",\n  fusion = " + print(schedule.getFusion());
  for (auto [key, list] :
       {std::pair("tilings", schedule.getTilings()), std::pair("roles", schedule.getRoles())})
    if (list && !list.empty())
      text += std::string(",\n  ") + key + " = [\n    " +
              llvm::join(llvm::map_to_vector(list, print), ",\n    ") + "]";
  return text + ">\n";
}

LogicalResult checkKernelsExist(ScheduleAttr given, ProgramOp program) {
  auto kernels = llvm::map_to_vector(program.getOps<KernelOp>(), [](KernelOp op) { return op.getSymName(); });
  for (ArrayAttr list : {given.getTilings(), given.getRoles()})
    for (Attribute entry : list ? list.getValue() : ArrayRef<Attribute>()) {
      auto tiling = dyn_cast<TilingAttr>(entry);
      auto roles = dyn_cast<RolesAttr>(entry);
      StringRef name = tiling ? tiling.getKernel() : roles ? roles.getKernel() : StringRef();
      if (!llvm::is_contained(kernels, name))
        return emitError(program.getLoc())
               << "the schedule is stale: it names a kernel '" << name << "', and the kernels are now "
               << llvm::join(kernels, ", ")
               << "; remove that entry, or write a new one with `--emit schedule`";
    }
  return success();
}

} // namespace nautilus

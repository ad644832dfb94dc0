#include "Source.h"

#include "nautilus/Import/Import.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nautilus::run {

Source::Source(std::unique_ptr<llvm::MemoryBuffer> file, const Options &options, Report &report) {
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this, &options, &report](Diagnostic &diagnostic) {
    return handle(diagnostic, options.explain, report);
  });
  sources.AddNewSourceBuffer(std::move(file), {});
  specs =
      readSpecs(text(), sources.getMemoryBuffer(sources.getMainFileID())->getBufferIdentifier(), &context);
  if (!specs)
    throw AlreadyReported();

  auto all = llvm::to_vector(specs->getOps<SpecOp>());
  auto names = llvm::map_to_vector(all, [](SpecOp spec) { return spec.getSymName(); });
  if (options.entry.empty() && all.size() > 1)
    throw InputError("'" + options.file +
                     "' holds several specs; choose one with --entry: " + llvm::join(names, ", "));
  StringRef entry = options.entry.empty() ? names.front() : StringRef(options.entry).ltrim('@');
  requireOneOf(entry, names, "spec named");
  chosen = all[llvm::find(names, entry) - names.begin()];
}

/// A failure passes the diagnostic on to the printer.
LogicalResult Source::handle(Diagnostic &diagnostic, bool explain, Report &report) {
  switch (diagnostic.getSeverity()) {
  case DiagnosticSeverity::Remark:
    if (!explain)
      return success();
    report.explanation.push_back(diagnostic.str());
    for (Diagnostic &note : diagnostic.getNotes())
      report.explanation.push_back("  " + note.str());
    return success();
  case DiagnosticSeverity::Warning:
    // Each variant would say the same.
    if (!warned.insert(diagnostic.str()).second)
      return success();
    report.warnings.push_back(diagnostic.str());
    return failure();
  default:
    if (report.error.empty())
      report.error = diagnostic.str();
    if (!isa<UnknownLoc>(diagnostic.getLocation()))
      return failure();
    llvm::errs() << "error: " << diagnostic << "\n";
    return success();
  }
}

void Source::fail(const Twine &message, const Twine &note) const {
  InFlightDiagnostic error = emitError(chosen->getLoc(), message);
  if (!note.isTriviallyEmpty())
    error.attachNote() << note;
  error.report();
  throw AlreadyReported();
}

} // namespace nautilus::run

#pragma once

#include "Options.h"
#include "Report.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SourceMgr.h"

namespace nautilus::run {

/// Thrown after a located error has been printed.
struct AlreadyReported {};

template <typename T>
T valueOf(mlir::FailureOr<T> outcome) {
  if (mlir::failed(outcome))
    throw AlreadyReported();
  return std::move(*outcome);
}

/// The chosen spec of a file. While it lives, errors and warnings go to standard error with their lines, and
/// remarks to the report.
class Source {
public:
  Source(std::unique_ptr<llvm::MemoryBuffer> file, const Options &options, Report &report);

  SpecOp spec() const { return chosen; }
  llvm::StringRef text() const { return sources.getMemoryBuffer(sources.getMainFileID())->getBuffer(); }
  /// Reports an error at the spec.
  [[noreturn]] void fail(const llvm::Twine &message, const llvm::Twine &note = {}) const;

private:
  mlir::LogicalResult handle(mlir::Diagnostic &diagnostic, bool explain, Report &report);

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler printer{sources, &context};
  mlir::OwningOpRef<mlir::ModuleOp> specs;
  SpecOp chosen;
  llvm::StringSet<> warned;
};

} // namespace nautilus::run

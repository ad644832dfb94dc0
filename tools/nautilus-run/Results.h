// Verifying results, and writing tensors to files.
#pragma once

#include "Files.h"
#include "Inputs.h"

namespace nautilus::run {

/// Refuses names that are no result's, and paths that cannot be written.
void checkOutputs(const Options &options, llvm::ArrayRef<llvm::StringRef> results);

/// Lists the results in the report, in the order of `names`, and adds the files of --output and
/// --save-inputs.
void saveResults(const Options &options, const Tensors &inputs, const Tensors &results,
                 llvm::ArrayRef<llvm::StringRef> names, OutputFiles &files, Report &report);

reference::Evaluation evaluateReference(SpecOp spec, mlir::DictionaryAttr sizes, const Tensors &inputs);

/// The flag's; the file's; or that of the narrowest type that the result or the spec's products may be
/// rounded to.
double relativeTolerance(const Source &source, const Options &options, const std::string &name,
                         Element element);

/// Gives each result of the report its tolerance.
void chooseTolerances(const Source &source, const Options &options, const Tensors &results, Report &report);

/// Gives each result of the report its tolerance and its verdict.
void verifyResults(const Source &source, const Options &options, const Tensors &results,
                   const reference::Evaluation &expected, Report &report);

} // namespace nautilus::run

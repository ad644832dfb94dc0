// One self-contained HTML page on how a variant was compiled: no script, and nothing that it fetches.
#pragma once

#include "nautilus/CostModel/Analytic.h"
#include "nautilus/Module/Module.h"

#include <memory>

namespace nautilus::report {

struct Facts;

class Page {
public:
  Page();
  ~Page();

  /// To be called as `Observer::afterPass`, throughout the compilation of one variant.
  void observe(llvm::StringRef pass, mlir::Operation *module);

  /// Adds a plot of the best time after each trial, as measured on `machine`.
  void addSearch(llvm::ArrayRef<double> bestSeconds, llvm::StringRef machine);

  /// `times` has an entry for each of the variant's launches.
  std::string render(const Variant &variant, llvm::ArrayRef<KernelTime> times,
                     llvm::StringRef schedule) const;

private:
  std::unique_ptr<Facts> facts;
};

} // namespace nautilus::report

// A pool is a problem with the times of some of its schedules. A file of them has one JSON object a line:
//
//   {"version": 1, "name": "matmul M=512", "family": "products", "spec": "nautilus.spec ...", "entry": "",
//    "sizes": "M=512", "target": "cpu", "precision": "default", "threads": 1, "provenance": "measured on
//    ...", "cpu": {"like": "avx512", "l1_bytes": 49152, "l2_bytes": 1048576}, "samples": [{"schedule":
//    "#schedule.plan<...>", "seconds": 0.0051}, ...]}
//
// `cpu` describes the host where the target was "cpu". Features are not stored, so they can change.
#pragma once

#include "Arguments.h"

#include "nautilus/Scheduler/Search.h"
#include "nautilus/Tuning/Problem.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/JSON.h"

namespace nautilus::tuning {

/// Thrown after a located error has been printed.
struct AlreadyReported {};

class Pool {
public:
  /// The spec that the command line names, with no samples.
  static Pool fromArguments(const Arguments &arguments, mlir::MLIRContext &context);
  /// Hands over each pool of the files. Samples that this compiler refuses are dropped, with a warning.
  static void forEach(llvm::ArrayRef<std::string> files, mlir::MLIRContext &context,
                      llvm::function_ref<void(Pool)> take);

  llvm::json::Value toJson() const;
  RankedGroup group() const;

  std::string name, family, provenance;
  Problem problem;
  std::vector<Trial> samples;

private:
  void open(llvm::StringRef fileName, const ProgramOptions &options, int threads, mlir::MLIRContext &context);
  static Pool parse(llvm::StringRef line, llvm::StringRef where, mlir::MLIRContext &context);

  std::string text, entry;
  mlir::OwningOpRef<mlir::ModuleOp> specs;
};

} // namespace nautilus::tuning

// One use of the compiler, with a context and a stack of its own, which neither prints nor aborts.
#pragma once

#include "../Runtime/Status.h"
#include "../Runtime/Tensors.h"

#include "nautilus-c/compiler.h"
#include "nautilus/Dialect/Spec/Ops.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/SourceMgr.h"

namespace nautilus::capi {

/// A context may not be shared, so a spec is kept as text, and read again for each use.
struct Source {
  std::string text, fileName, entry;
};

class Session {
public:
  /// Reads the spec, and calls `body` on a thread with a deep stack. What that throws, this does.
  static void run(const Source &source, llvm::function_ref<void(Session &)> body);

  /// Throws a SpecError with the errors that have been reported.
  [[noreturn]] void fail() const;

  template <typename T>
  T valueOf(mlir::FailureOr<T> outcome) const {
    if (mlir::failed(outcome))
      fail();
    return std::move(*outcome);
  }

  SpecOp spec;
  std::string errors, warnings, explanation;

private:
  explicit Session(const Source &source);
  void record(mlir::Diagnostic &diagnostic);

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  llvm::SourceMgr sources;
  mlir::OwningOpRef<mlir::ModuleOp> specs;
};

} // namespace nautilus::capi

struct NautilusSpec {
  nautilus::capi::Source source;
  std::string printed;
  std::unique_ptr<nautilus::capi::Signature> signature;
};

#pragma once

#include "nautilus/Dialect/Spec/Language.h"
#include "nautilus/Dialect/Spec/Ops.h"
#include "nautilus/Dialect/Spec/SpecFile.h"

#include <gtest/gtest.h>

namespace nautilus {

class SpecTest : public testing::Test {
protected:
  SpecTest() { context.loadDialect<NautilusDialect>(); }

  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef text) {
    messages.clear();
    return parseSpecText(text, "t.mlir", &context);
  }

  static std::string print(mlir::Operation *op, bool generic = false) {
    std::string text;
    llvm::raw_string_ostream os(text);
    op->print(os, mlir::OpPrintingFlags().printGenericOpForm(generic));
    return text;
  }

  /// The generic form, which shows the IR exactly; or the errors.
  std::string meaningOf(llvm::StringRef text) {
    mlir::OwningOpRef<mlir::ModuleOp> module = parse(text);
    return module ? print(*module, true) : messages;
  }

  testing::AssertionResult said(llvm::StringRef part) const {
    if (llvm::StringRef(messages).contains(part))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "expected: " << part.str() << "\nbut got: " << messages;
  }

  /// A spec around these lines, the first of which is line 2.
  static std::string around(const std::string &lines) {
    return "nautilus.spec @t(x: f32[N], a: f16[M, N], ids: i32[N], scale: f32) static(N = 4) dynamic(M = 8) "
           "{\n" +
           lines + "\n  return y\n}\n";
  }

  void record(mlir::Diagnostic &diagnostic) {
    if (auto where = llvm::dyn_cast<mlir::FileLineColLoc>(diagnostic.getLocation()))
      messages += std::to_string(where.getLine()) + ":" + std::to_string(where.getColumn()) + ": ";
    messages += diagnostic.str() + "\n";
    for (mlir::Diagnostic &note : diagnostic.getNotes())
      record(note);
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  std::string messages;
  mlir::ScopedDiagnosticHandler handler{&context,
                                        [this](mlir::Diagnostic &diagnostic) { record(diagnostic); }};
};

} // namespace nautilus

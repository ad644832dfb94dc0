// Builds a `tile.kernel` by hand, compiles it for a CPU and runs it.
#pragma once

#include "nautilus/Dialect/Tile/Ops.h"
#include "nautilus/Module/Module.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OwningOpRef.h"

namespace nautilus::test {

mlir::MLIRContext *context();

/// The targets whose code this machine can run.
std::vector<std::string> runnableTargets();

struct Argument {
  void *data;
  std::vector<int64_t> strides;
};

/// A builder that stands in the body of a program's one kernel. Tensors have constant shapes.
class Kernel : public mlir::ImplicitLocOpBuilder {
public:
  Kernel(const std::string &target, int64_t tasks, bool aligned = false, const char *precision = "strict");

  Expr input(Element element, llvm::ArrayRef<int64_t> shape) { return declare(inputs, element, shape); }
  Expr output(Element element, llvm::ArrayRef<int64_t> shape) { return declare(outputs, element, shape); }
  mlir::Value task() { return op.getBody()->getArgument(0); }
  mlir::Value integer(int64_t value);
  mlir::Value map(Kind function, mlir::ValueRange operands);
  mlir::Value cast(mlir::Value value, Element to);

  /// Lowers the kernel, after which nothing can be added.
  const Variant &compile(std::string *assembly = nullptr);
  /// Takes the inputs, then the outputs.
  void run(llvm::ArrayRef<Argument> arguments, int threads = 1);

  tile::KernelOp op;
  llvm::SmallVector<Expr> inputs, outputs;

private:
  Expr declare(llvm::SmallVector<Expr> &list, Element element, llvm::ArrayRef<int64_t> shape);

  mlir::OwningOpRef<ProgramOp> program;
  std::optional<Variant> variant;
};

} // namespace nautilus::test

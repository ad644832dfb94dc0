#include "nautilus/Dialect/Spec/Ops.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

#include "nautilus/Dialect/Spec/Dialect.dialect-defs.inc"
#define GET_OP_CLASSES
#include "nautilus/Dialect/Spec/Ops.op-defs.inc"

using namespace mlir;

namespace nautilus {

void NautilusDialect::initialize() {
  registerExpr();
  registerAliases();
  addOperations<SpecOp, DefineOp, ProgramOp, KernelOp, LoopOp, StateOp, StoreOp>();
}

ParseResult parseKind(OpAsmParser &parser, IntegerAttr &kind) {
  SMLoc where = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<Kind> named = kindNamed(name);
  if (!named)
    return parser.emitError(where) << "'" << name << "' is no function or reduction";
  kind = parser.getBuilder().getI32IntegerAttr(static_cast<int32_t>(*named));
  return success();
}

void printKind(OpAsmPrinter &printer, Operation *, IntegerAttr kind) {
  printer << nameOf(static_cast<Kind>(kind.getInt()));
}

} // namespace nautilus

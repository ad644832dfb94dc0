#ifndef NAUTILUS_DIALECT_TD
#define NAUTILUS_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Nautilus_Dialect : Dialect {
  let name = "nautilus";
  let cppNamespace = "::nautilus";
  let summary = "Scalar expressions over named indices";
  let description = [{
    Says what to compute, and after fusion in which loops. It leaves out tiles, memory and threads.
  }];
  let extraClassDeclaration = [{
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type type) const override;
    void printAttribute(::mlir::Attribute attribute, ::mlir::DialectAsmPrinter &printer) const override;

  private:
    void registerExpr();
    void registerAliases();
  }];
}

def ExprAttr : Attr<CPred<"::llvm::isa<::nautilus::Expr>($_self)">, "expression"> {
  let storageType = "::nautilus::Expr";
  let returnType = "::nautilus::Expr";
  let convertFromStorage = "$_self";
  let constBuilderCall = "$0";
}

def ExprArrayAttr : TypedArrayAttrBase<ExprAttr, "array of expressions">;

// A `nautilus::Kind`, printed by its name.
def KindAttr : SignlessIntegerAttrBase<I32, "kind of expression"> {
  let returnType = "::nautilus::Kind";
  let convertFromStorage = "static_cast<::nautilus::Kind>($_self.getInt())";
  let constBuilderCall = "$_builder.getI32IntegerAttr(static_cast<int32_t>($0))";
}

#endif

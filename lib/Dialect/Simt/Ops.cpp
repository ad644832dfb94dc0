#include "nautilus/Dialect/Simt/Ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "nautilus/Dialect/Simt/Dialect.dialect-defs.inc"
#define GET_ATTRDEF_CLASSES
#include "nautilus/Dialect/Simt/Dialect.attrdef-defs.inc"
#define GET_TYPEDEF_CLASSES
#include "nautilus/Dialect/Simt/Dialect.typedef-defs.inc"
#define GET_OP_CLASSES
#include "nautilus/Dialect/Simt/Ops.op-defs.inc"

using namespace mlir;

namespace nautilus::simt {

namespace {

/// A slot prints under its channel's name.
struct SlotAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::getAlias;
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Type type, raw_ostream &out) const override {
    auto slot = dyn_cast<SlotType>(type);
    if (!slot)
      return AliasResult::NoAlias;
    out << slot.getChannel().getValue() << "_slot";
    return AliasResult::FinalAlias;
  }
};

} // namespace

void SimtDialect::initialize() {
  addAttributes<LayoutAttr, BufferAttr>();
  addTypes<SlotType, FragmentsType>();
  addInterfaces<SlotAliases>();
  addOperations<
#define GET_OP_LIST
#include "nautilus/Dialect/Simt/Ops.op-defs.inc"
      >();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SmallVector<Digit> digits;
  auto parseDigit = [&]() -> ParseResult {
    Digit &digit = digits.emplace_back();
    if (parser.parseInteger(digit.extent))
      return failure();
    if (succeeded(parser.parseOptionalKeyword("registers")))
      return success();
    return failure(parser.parseKeyword("threads") || parser.parseKeyword("by") ||
                   parser.parseInteger(digit.threadStride));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseDigit))
    return {};
  return get(parser.getContext(), digits);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer << '<';
  llvm::interleaveComma(getDigits(), printer, [&](Digit digit) {
    if (digit.inRegisters())
      printer << digit.extent << " registers";
    else
      printer << digit.extent << " threads by " << digit.threadStride;
  });
  printer << '>';
}

static tile::Axis otherAxis(tile::TileType tile, StringAttr name) {
  return tile.getAxes()[tile.getAxes().front().name == name];
}

tile::Axis BufferAttr::outerAxis() const { return otherAxis(getTile(), getInner()); }
tile::Axis BufferAttr::innerAxis() const { return otherAxis(getTile(), outerAxis().name); }

tile::Axis ProductOp::columnAxis() { return otherAxis(getType(), getRowsAttr()); }
tile::Axis ProductOp::rowAxis() { return otherAxis(getType(), columnAxis().name); }
tile::Axis ProductOp::contractedAxis() { return otherAxis(rightBuffer().getTile(), columnAxis().name); }

} // namespace nautilus::simt

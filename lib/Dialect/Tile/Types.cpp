#include "nautilus/Dialect/Tile/Ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include "nautilus/Dialect/Tile/Dialect.dialect-defs.inc"
#define GET_TYPEDEF_CLASSES
#include "nautilus/Dialect/Tile/Dialect.typedef-defs.inc"

using namespace mlir;

namespace nautilus::tile {

namespace {

/// `!tile.of<i:128, j:64, f32>` prints as `!f32_i_j`.
struct TypeAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Type type, raw_ostream &os) const override {
    auto tile = dyn_cast<TileType>(type);
    if (!tile)
      return AliasResult::NoAlias;
    os << tile.getElementType();
    for (Axis axis : tile.getAxes()) {
      os << '_';
      for (char c : axis.name)
        os << (llvm::isAlnum(c) ? c : '_');
    }
    return AliasResult::FinalAlias;
  }
};

} // namespace

void TileDialect::initialize() {
  addInterfaces<TypeAliases>();
  addTypes<TileType>();
  addOperations<
#define GET_OP_LIST
#include "nautilus/Dialect/Tile/Ops.op-defs.inc"
      >();
}

Type TileType::parse(AsmParser &parser) {
  Axes axes;
  if (parser.parseLess())
    return {};
  while (true) {
    SMLoc where = parser.getCurrentLocation();
    std::string name;
    if (parser.parseKeywordOrString(&name))
      return {};
    if (succeeded(parser.parseOptionalGreater())) {
      if (std::optional<Element> element = elementNamed(name); element && !axes.empty())
        return tileOf(axes, typeOf(*element, parser.getContext()));
      parser.emitError(where) << "a tile has axes and an element type, as in <i:128, j:64, f32>";
      return {};
    }
    Axis &axis = axes.emplace_back(Axis{StringAttr::get(parser.getContext(), name)});
    if (parser.parseColon() || parser.parseInteger(axis.extent) || parser.parseComma())
      return {};
  }
}

void TileType::print(AsmPrinter &printer) const {
  printer << '<';
  for (Axis axis : getAxes()) {
    printer.printKeywordOrString(axis.name);
    printer << ':' << axis.extent << ", ";
  }
  printer << getElementType() << '>';
}

ArrayRef<Axis> axesOf(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile ? tile.getAxes() : ArrayRef<Axis>();
}

Type elementTypeOf(Type type) {
  auto tile = dyn_cast<TileType>(type);
  return tile ? tile.getElementType() : type;
}

static Axes sorted(Axes axes) {
  llvm::sort(axes, [](Axis a, Axis b) { return a.name.getValue() < b.name.getValue(); });
  axes.erase(llvm::unique(axes), axes.end());
  return axes;
}

Type tileOf(ArrayRef<Axis> axes, Type elementType) {
  return axes.empty() ? elementType
                      : TileType::get(elementType.getContext(), sorted(Axes(axes)), elementType);
}

Axes allAxesOf(ValueRange values) {
  Axes axes;
  for (Value value : values)
    llvm::append_range(axes, axesOf(value));
  return sorted(std::move(axes));
}

std::optional<Axis> findAxis(ArrayRef<Axis> axes, StringAttr name) {
  const Axis *found = llvm::find_if(axes, [&](Axis axis) { return axis.name == name; });
  return found == axes.end() ? std::nullopt : std::optional(*found);
}

} // namespace nautilus::tile

#ifndef NAUTILUS_TILE_DIALECT_TD
#define NAUTILUS_TILE_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::nautilus::tile";
  let summary = "Tiles as SSA values in scf loops";
  let description = [{
    Axes have names and no order, so there are no transposes and few broadcasts. The dialect leaves out where a
    tile lives and who computes it: it knows no target.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect", "::nautilus::NautilusDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Tile_TileType : TypeDef<Tile_Dialect, "Tile"> {
  let mnemonic = "of";
  let summary = "A tile: !tile.of<i:128, j:64, f32>";
  let description = "Axes are sorted by name. A value with no axes has a builtin scalar type.";
  let parameters = (ins ArrayRefParameter<"::nautilus::tile::Axis">:$axes, "::mlir::Type":$elementType);
  let hasCustomAssemblyFormat = 1;
}

def Tile_Value : AnyTypeOf<[Tile_TileType, AnyInteger, AnyFloat], "tile or scalar">;

#endif

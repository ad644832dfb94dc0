#ifndef NAUTILUS_SIMT_DIALECT_TD
#define NAUTILUS_SIMT_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Simt_Dialect : Dialect {
  let name = "simt";
  let cppNamespace = "::nautilus::simt";
  let summary = "What a GPU adds to tiles: layouts, shared buffers, channels and roles";
  let description = [{
    These operations stand among those of a `tile.kernel`. The dialect leaves out barriers, addresses and
    descriptors, which appear only when channels are lowered.
  }];
  let dependentDialects = ["::nautilus::tile::TileDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Simt_LayoutAttr : AttrDef<Simt_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "How one axis is spread over registers and threads; see Analysis/Layouts.h";
  let parameters = (ins ArrayRefParameter<"Digit">:$digits);
  let hasCustomAssemblyFormat = 1;
}

def Simt_BufferAttr : AttrDef<Simt_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "A tile of two axes in shared memory";
  let description = [{
    The `inner` axis is cut into panels of the widest swizzle that divides it: 128, 64 or 32 bytes. A panel holds
    every row of the outer axis, and within it the 16-byte pieces of a row are permuted by XOR.

    A `view` has no memory of its own: it is the first panels of the buffer before it in its slot.
  }];
  let parameters = (ins "::nautilus::tile::TileType":$tile, "::mlir::StringAttr":$inner,
                        DefaultValuedParameter<"bool", "false">:$view);
  let builders = [AttrBuilder<(ins "::nautilus::tile::TileType":$tile, "::mlir::StringAttr":$inner), [{
    return $_get($_ctxt, tile, inner, false);
  }]>];
  let assemblyFormat = "`<` qualified($tile) `along` $inner (`view` $view^)? `>`";
  let extraClassDeclaration = [{
    tile::Axis innerAxis() const;
    tile::Axis outerAxis() const;
    int64_t elementBytes() const { return getTile().getElementType().getIntOrFloatBitWidth() / 8; }
    int64_t swizzleBytes() const { return std::gcd<int64_t>(innerAxis().extent * elementBytes(), 128); }
    int64_t panelWidth() const { return swizzleBytes() / elementBytes(); }
    int64_t panelBytes() const { return outerAxis().extent * swizzleBytes(); }
    int64_t bytes() const { return getView() ? 0 : outerAxis().extent * innerAxis().extent * elementBytes(); }
  }];
}

def Simt_SlotType : TypeDef<Simt_Dialect, "Slot"> {
  let mnemonic = "slot";
  let summary = "One slot of a channel: a ring of `depth` slots, each with these buffers";
  let description = "A channel is known by this type. Its slots are taken and released in order.";
  let parameters = (ins "::mlir::StringAttr":$channel, "int64_t":$depth, ArrayRefParameter<"BufferAttr">:$buffers);
  let assemblyFormat = "`<` $channel `,` $depth `x` `[` $buffers `]` `>`";
}

def Simt_FragmentsType : TypeDef<Simt_Dialect, "Fragments"> {
  let mnemonic = "fragments";
  let summary = "A tile packed into registers as a product's left factor";
  let parameters = (ins "::nautilus::tile::TileType":$tile);
  let assemblyFormat = "`<` qualified($tile) `>`";
}

#endif

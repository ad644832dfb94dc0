include "mlir/Interfaces/SideEffectInterfaces.td"
include "nautilus/Dialect/Simt/Dialect.td"
include "nautilus/Dialect/Spec/Dialect.td"

class Simt_Op<string mnemonic, list<Trait> traits = []> : Op<Simt_Dialect, mnemonic, traits>;

def Simt_Tile : Type<CPred<"::llvm::isa<::nautilus::tile::TileType>($_self)">, "tile", "::nautilus::tile::TileType">;

def Simt_RoleOp : Simt_Op<"role", [NoTerminator, SingleBlock]> {
  let summary = "The part of a task that one set of warps runs";
  let description = "Roles run side by side, and meet only at channels.";
  let arguments = (ins UnitAttr:$producer);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`producer` $producer^) : (`consumer`)? $region attr-dict";
}

def Simt_PutOp : Simt_Op<"put"> {
  let summary = "Waits until the channel's next slot is empty. It is full once each buffer has had its copy";
  let results = (outs Simt_SlotType:$slot);
  let assemblyFormat = "attr-dict `:` qualified(type($slot))";
}

def Simt_CopyOp : Simt_Op<"copy", [AttrSizedOperandSegments]> {
  let summary = "Starts a bulk copy of a box into a buffer; subscripts are as for tile.load";
  let description = [{
    Where `common` holds, the other block of the cluster wants the same box. Each then fetches half, for both.
  }];
  let arguments = (ins Simt_SlotType:$slot, I64Attr:$buffer, ExprAttr:$tensor, Variadic<I64>:$offsets,
                       StrArrayAttr:$along, Optional<I1>:$common);
  let assemblyFormat = [{
    $tensor `[` $offsets `]` `along` $along `to` $slot `[` $buffer `]` (`common` $common^)? attr-dict
    `:` qualified(type($slot))
  }];
}

def Simt_PeerTaskOp : Simt_Op<"peer_task", [Pure]> {
  let summary = "The task that the other block of the cluster is working on";
  let results = (outs I64:$task);
  let assemblyFormat = "attr-dict";
}

def Simt_GetOp : Simt_Op<"get"> {
  let summary = "Waits until the channel's next slot is full";
  let results = (outs Simt_SlotType:$slot);
  let assemblyFormat = "attr-dict `:` qualified(type($slot))";
}

def Simt_ReleaseOp : Simt_Op<"release"> {
  let summary = "Gives a slot back, once every product that reads it has been waited for";
  let arguments = (ins Simt_SlotType:$slot);
  let assemblyFormat = "$slot attr-dict `:` qualified(type($slot))";
}

def Simt_NoSlotOp : Simt_Op<"no_slot", [Pure]> {
  let summary = "What a loop holds before its first trip. Releasing it does nothing";
  let results = (outs Simt_SlotType:$slot);
  let assemblyFormat = "attr-dict `:` qualified(type($slot))";
}

def Simt_StageOp : Simt_Op<"stage", [SingleBlock, AttrSizedOperandSegments]> {
  let summary = "The computing threads write a tile into a slot of their own, for want of a bulk copy";
  let description = [{
    The region yields the tile. It takes only scalars from outside, so it has layouts of its own.

    With a `trip`, the threads only start to write, into the ring's slot `trip % depth`, which must be free. It is
    full once a `simt.collect` has covered it. Where `wanted` is false, what they write does not matter.
  }];
  let arguments = (ins Optional<I64>:$trip, Optional<I1>:$wanted);
  let results = (outs Simt_SlotType:$slot);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`for` $trip^)? (`if` $wanted^)? attr-dict `:` qualified(type($slot)) $region
  }];
}

def Simt_CollectOp : Simt_Op<"collect"> {
  let summary = "Waits for every thread, and for all but the `pending` latest stages that they have started";
  let description = "Slots that were read before it are free after it.";
  let arguments = (ins I64Attr:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Simt_SlotOfOp : Simt_Op<"slot_of", [Pure]> {
  let summary = "The slot that holds what was staged for a trip";
  let arguments = (ins I64:$trip);
  let results = (outs Simt_SlotType:$slot);
  let assemblyFormat = "$trip attr-dict `:` qualified(type($slot))";
}

def Simt_PackOp : Simt_Op<"pack", [Pure]> {
  let summary = "Makes a tile in registers the left factor of a product";
  let arguments = (ins Simt_Tile:$input, StrAttr:$rows);
  let results = (outs Simt_FragmentsType:$result);
  let assemblyFormat = "$input `rows` $rows attr-dict `:` qualified(type($input)) `->` qualified(type($result))";
}

def Simt_ProductOp : Simt_Op<"product"> {
  let summary = "Starts a tile.dot on the matrix units";
  let description = [{
    The left factor has the axis `rows`, and is fragments or a slot's buffer. With no accumulator the sum starts
    at 0. Until a `simt.wait` has returned the result, it may only be a product's accumulator. On a device
    without group products the result is ready at once.
  }];
  let arguments = (ins AnyTypeOf<[Simt_SlotType, Simt_FragmentsType]>:$lhs, I64Attr:$lhs_buffer, Simt_SlotType:$rhs,
                       I64Attr:$rhs_buffer, Optional<Simt_Tile>:$accumulator, StrAttr:$rows);
  let results = (outs Simt_Tile:$result);
  let assemblyFormat = [{
    $lhs `[` $lhs_buffer `]` `,` $rhs `[` $rhs_buffer `]` (`into` $accumulator^)? `rows` $rows attr-dict
    `:` functional-type(operands, results)
  }];
  let extraClassDeclaration = [{
    BufferAttr rightBuffer() { return getRhs().getType().getBuffers()[getRhsBuffer()]; }
    tile::Axis rowAxis();
    tile::Axis columnAxis();
    tile::Axis contractedAxis();
  }];
}

def Simt_WaitOp : Simt_Op<"wait"> {
  let summary = "Waits until at most the `pending` latest products still run, and returns the finished results";
  let arguments = (ins I64Attr:$pending, Variadic<Simt_Tile>:$inputs);
  let results = (outs Variadic<Simt_Tile>:$results);
  let assemblyFormat = "`pending` $pending `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)";
}

def Simt_TakeTurnOp : Simt_Op<"take_turn"> {
  let summary = "Waits until the group of warps before this one has passed its turn";
  let assemblyFormat = "attr-dict";
}

def Simt_PassTurnOp : Simt_Op<"pass_turn"> {
  let summary = "Lets the next group of warps go on";
  let assemblyFormat = "attr-dict";
}

def Simt_PartialOp : Simt_Op<"partial", [Pure]> {
  let summary = "The half of a reduction that stays inside each thread";
  let arguments = (ins KindAttr:$reduction, Simt_Tile:$input);
  let results = (outs AnyType:$result);
  let assemblyFormat = "custom<Kind>($reduction) $input attr-dict `:` qualified(type($input)) `->` type($result)";
}

def Simt_FinishOp : Simt_Op<"finish", [Pure, AllTypesMatch<["input", "result"]>]> {
  let summary = "The other half: combines the partial results that threads hold of tiles of type `whole`";
  let arguments = (ins KindAttr:$reduction, AnyType:$input, TypeAttr:$whole);
  let results = (outs AnyType:$result);
  let assemblyFormat = "custom<Kind>($reduction) $input `of` $whole attr-dict `:` type($input)";
}

def Simt_DrainOp : Simt_Op<"drain"> {
  let summary = "A tile.store of a product's layout, through shared memory and bulk copies";
  let description = "Each warp sends its own rows, panel by panel through `depth` buffers, and does not wait.";
  let arguments = (ins Simt_Tile:$value, ExprAttr:$tensor, Variadic<I64>:$offsets, StrArrayAttr:$along,
                       Simt_BufferAttr:$panel, I64Attr:$depth);
  let assemblyFormat = [{
    $value `to` $tensor `[` $offsets `]` `through` $depth `x` qualified($panel) `along` $along attr-dict
    `:` qualified(type($value))
  }];
}

include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nautilus/Dialect/Spec/Dialect.td"
include "nautilus/Dialect/Tile/Dialect.td"

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_KernelOp : Tile_Op<"kernel", [IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "Independent tasks, numbered from 0";
  let description = [{
    The body runs once for each task, whose number (an i64) is its argument; `tasks` is an expression of sizes.
    Tasks should be started in order. Beside this dialect's operations the body holds `arith.constant`,
    `scf.for` over i64 and `scf.if`. An axis has one extent throughout the kernel. `steps` is as for
    `nautilus.kernel`.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, ExprAttr:$tasks, OptionalAttr<ExprAttr>:$steps);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name `tasks` $tasks attr-dict-with-keyword $region";
}

def Tile_SizeOp : Tile_Op<"size", [Pure]> {
  let summary = "The value of a dynamic size";
  let arguments = (ins ExprAttr:$size);
  let results = (outs I64:$result);
  let assemblyFormat = "$size attr-dict";
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "0, 1, 2, ... along the result's one axis";
  let results = (outs Tile_TileType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Tile_MapOp : Tile_Op<"map", [Pure]> {
  let summary = "An element-wise function of the language";
  let description = [{
    The result has every axis of any operand; an operand is repeated along those that it lacks. Elements are
    i1, integers or reals of one type, as nothing is promoted here. Only `where` takes storage types.
  }];
  let arguments = (ins KindAttr:$function, Variadic<Tile_Value>:$inputs);
  let results = (outs Tile_Value:$result);
  let builders = [OpBuilder<(ins "::nautilus::Kind":$function, "::mlir::ValueRange":$inputs)>];
  let assemblyFormat = "custom<Kind>($function) $inputs attr-dict `:` type($inputs) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_CastOp : Tile_Op<"cast", [Pure]> {
  let summary = "Converts elements as the language's casts do";
  let arguments = (ins Tile_Value:$input);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [Pure]> {
  let summary = "Repeats a value along further axes, where a type must match";
  let arguments = (ins Tile_Value:$input);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_ReduceOp : Tile_Op<"reduce", [Pure]> {
  let summary = "Reduces over the axes that the result lacks: sum, prod, max_of, min_of, any or all";
  let arguments = (ins KindAttr:$reduction, Tile_Value:$input);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = "custom<Kind>($reduction) $input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Tile_DotOp : Tile_Op<"dot", [Pure, AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "accumulator + the sum of lhs * rhs over their one axis that the result lacks";
  let description = [{
    The factors have one real type, which may be narrower than the accumulator's. Each of the result's axes
    belongs to one factor or both.
  }];
  let arguments = (ins Tile_TileType:$lhs, Tile_TileType:$rhs, Tile_Value:$accumulator);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $accumulator attr-dict `:` qualified(type($lhs)) `,` qualified(type($rhs)) `->` type($result)
  }];
  let extraClassDeclaration = "Axis getContractedAxis();";
  let hasVerifier = 1;
}

// A launch never reads an element that it stores, so a load is pure.
def Tile_LoadOp : Tile_Op<"load", [Pure]> {
  let summary = "Reads a tensor, in its storage type; 0 outside it";
  let description = [{
    Subscript n is `offsets[n]`, plus the position along the axis `along[n]` unless that name is empty. With
    scalar offsets and distinct axes this is a box, which back ends copy quickly; an offset that is a tile makes
    it a gather.

        %k = tile.load #k[%b, %j, %c0] along ["", "j", "d"] : i64, i64, i64 -> !tile.of<d:64, j:128, f16>
  }];
  let arguments = (ins ExprAttr:$tensor, Variadic<Tile_Value>:$offsets, StrArrayAttr:$along);
  let results = (outs Tile_Value:$result);
  let assemblyFormat = [{
    $tensor `[` $offsets `]` `along` $along attr-dict `:` `(` (`)`) : (type($offsets)^ `)`)? `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>]> {
  let summary = "Writes the elements that fall inside a tensor, where the mask holds";
  let description = [{
    Subscripts are as for `tile.load`. The value has the tensor's storage type and exactly the subscripts' axes.
  }];
  let arguments = (ins ExprAttr:$tensor, Variadic<Tile_Value>:$offsets, StrArrayAttr:$along, Tile_Value:$value,
                       Optional<Tile_Value>:$mask);
  let assemblyFormat = [{
    $value `to` $tensor `[` $offsets `]` `along` $along (`if` $mask^ `:` type($mask))? attr-dict
    `:` type($value) `,` `(` (`)`) : (type($offsets)^ `)`)?
  }];
  let hasVerifier = 1;
}

def Tile_ShortcutOp : Tile_Op<"shortcut", [RecursiveMemoryEffects, RecursivelySpeculatable, SingleBlock]> {
  let summary = "Element-wise work that may be skipped where it would change nothing that matters";
  let description = [{
    The region, of element-wise operations alone, computes the results. Wherever the tile or scalar `condition`
    holds, `values` are just as good. A back end takes the shortcut for pieces as large or small as suit it, or
    never, but takes it for all results of one point of the condition's axes, or for none.
  }];
  let arguments = (ins Tile_Value:$condition, Variadic<Tile_Value>:$values);
  let results = (outs Variadic<Tile_Value>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $condition `:` type($condition) `gives` $values `:` type($values) `->` type($results) `else` $region attr-dict
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator]> {
  let summary = "The results of a region";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

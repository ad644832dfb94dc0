include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "nautilus/Dialect/Spec/Dialect.td"

class Nautilus_Op<string mnemonic, list<Trait> traits = []> : Op<Nautilus_Dialect, mnemonic, traits>;

def SpecOp : Nautilus_Op<"spec", [IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "An operator as its user wrote it";
  let description = [{
    Its assembly format is the spec language, and its body one `nautilus.define` for each line, with
    shorthand expanded. `parameters` and `outputs` are tensors; a scalar is one of rank 0. A static size with
    no stated value maps to a unit attribute.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, ExprArrayAttr:$parameters, ExprArrayAttr:$outputs,
                       DictionaryAttr:$static_sizes, DictionaryAttr:$dynamic_sizes);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def DefineOp : Nautilus_Op<"define"> {
  let summary = "tensor[indices] = value";
  let description = [{
    The tensor's shape is the indices' bounds, and `value` is converted to its element type. An `example`
    overwrites a generated input, and is no part of the operator.

    In a spec, a line with `subscripts` is an update: it overwrites `tensor` there, for each point of the
    indices. One that runs `along` an index is a recurrence, whose value reads its own earlier steps.

    A program has neither cycles nor second definitions. Both kinds are `pinned` there: stored by a kernel of
    their own, in the program's order, with a value that no pass looks into. An update's `tensor` then only names
    that kernel, and it writes to `target`, which later lines read as `alias`. A recurrence's `alias` stands for
    its earlier steps; or if it has a `next`, for what that was at the step before.
  }];
  let arguments = (ins ExprAttr:$tensor, ExprArrayAttr:$indices, ExprAttr:$value, UnitAttr:$example,
                       OptionalAttr<ExprArrayAttr>:$subscripts, OptionalAttr<ExprAttr>:$along, UnitAttr:$pinned,
                       OptionalAttr<ExprAttr>:$target, OptionalAttr<ExprAttr>:$alias, OptionalAttr<ExprAttr>:$next);
  let builders = [OpBuilder<(ins "Expr":$tensor, "::llvm::ArrayRef<Expr>":$indices, "Expr":$value), [{
    build($_builder, $_state, tensor, arrayOf(tensor.getContext(), indices), value, false, {}, {}, false, {}, {}, {});
  }]>];
  let assemblyFormat = "(`example` $example^)? $tensor ` ` $indices `=` $value attr-dict";
}

def ProgramOp : Nautilus_Op<"program", [IsolatedFromAbove, NoTerminator, SingleBlock, Symbol, SymbolTable]> {
  let summary = "A spec on its way to one variant of a Module";
  let description = [{
    Holds all that steers compilation, so that no pass has options. Static sizes have become constants, and
    `sizes` gives each dynamic one its typical value. The body goes from `nautilus.define` through
    `nautilus.kernel` and `tile.kernel` to `llvm.func`; kernels run in order. A tensor that is stored and is no
    result lives in the workspace. Results and workspace are dense and row-major.

    An `aligned` program may assume what `alignmentOf` says of each tensor, and dynamic sizes from 1 to
    `kLargestAlignedSize`. Any other must be right for all strides, alignments and sizes.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, ExprArrayAttr:$parameters, ExprArrayAttr:$outputs,
                       DictionaryAttr:$sizes, StrAttr:$target, StrAttr:$precision, BoolAttr:$aligned,
                       OptionalAttr<AnyAttr>:$schedule);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $sym_name ` ` $parameters `->` $outputs attr-dict-with-keyword $region
  }];
}

def KernelOp : Nautilus_Op<"kernel", [NoTerminator, SingleBlock, Symbol, HasParent<"ProgramOp">]> {
  let summary = "Fused definitions: loops and stores, for each point of the parallel indices";
  let description = [{
    Runs its `nautilus.loop`s and `nautilus.store`s in order. It never reads a tensor that it stores.
    Throughout a kernel, one name is one index with one bound, and names one axis of its tiles. Every cast that
    is left must be carried out. A reduction that is left inside an expression is a sum, prod, max_of, min_of,
    any or all, and shadows no index; a sum of a product of two factors is a matrix product, whose factors are
    fed in the type that they are read in or cast to.

    With `steps`, it is launched so many times, while the size `~step` counts from 1. It may then read what its
    earlier launches stored.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, ExprArrayAttr:$parallel, OptionalAttr<ExprAttr>:$steps);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name `parallel` $parallel attr-dict-with-keyword $region";
}

def LoopOp : Nautilus_Op<"loop", [NoTerminator, SingleBlock, HasParent<"KernelOp">]> {
  let summary = "Reductions that share one pass over their indices";
  let description = [{
    Each trip takes any non-empty piece of the indices' range, and updates the `nautilus.state`s in order.
    `begin` and `end`, expressions of sizes and parallel indices, narrow the range of the first index: that is
    how a reduction is split. Wherever the condition `live` is false, the point may be skipped: it would leave
    what is stored unchanged.
  }];
  let arguments = (ins ExprArrayAttr:$indices, OptionalAttr<ExprAttr>:$begin, OptionalAttr<ExprAttr>:$end,
                       OptionalAttr<ExprAttr>:$live);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $indices (`from` $begin^)? (`to` $end^)? (`live` $live^)? attr-dict-with-keyword $region
  }];
}

def StateOp : Nautilus_Op<"state", [HasParent<"LoopOp">]> {
  let summary = "A running reduction";
  let description = [{
    Starts at the identity of `reduction` (sum, prod, max_of, min_of, any or all). Each trip does

        state = combine(repair, reduction of term over the trip's piece)

    `term` may read the State of those before it. `repair` may also read the Previous of any state of the loop;
    without one it is the state's own Previous. After the loop, State is the final value. A state varies along
    the parallel indices that its term and repair do, directly or through other states. For example:

        m = max_of s
        l = sum exp(s - m)   repair previous(l) * exp(previous(m) - m)
  }];
  let arguments = (ins ExprAttr:$state, KindAttr:$reduction, ExprAttr:$term, OptionalAttr<ExprAttr>:$repair);
  let assemblyFormat = "$state `=` custom<Kind>($reduction) $term (`repair` $repair^)? attr-dict";
}

def StoreOp : Nautilus_Op<"store", [HasParent<"KernelOp">]> {
  let summary = "tensor[subscripts] = value, for each point of the serial indices";
  let description = [{
    `value` is converted to the tensor's element type. Each element is written by one point of the serial
        indices and of those parallel indices that the subscripts read. A point outside the tensor writes nothing.


    With `carried`, there is one serial index, which is walked in order and a point at a time. Any read of the
    tensor `carried` gives what `next` was at the point before, or 0 at the first. With no `next`, it is the value.
  }];
  let arguments = (ins ExprAttr:$tensor, ExprArrayAttr:$subscripts, ExprAttr:$value, ExprArrayAttr:$serial,
                       OptionalAttr<ExprAttr>:$carried, OptionalAttr<ExprAttr>:$next);
  let assemblyFormat = "$tensor ` ` $subscripts `=` $value `serial` $serial attr-dict";
}

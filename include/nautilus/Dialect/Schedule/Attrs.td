include "mlir/IR/AttrTypeBase.td"

def Schedule_Dialect : Dialect {
  let name = "schedule";
  let cppNamespace = "::nautilus";
  let summary = "Every decision of a compilation, as data";
  let useDefaultAttributePrinterParser = 1;
}

class Schedule_Attr<string name, string keyword> : AttrDef<Schedule_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

class ListOf<string name> : OptionalParameter<"::mlir::ArrayAttr", name>;

def FusionAttr : Schedule_Attr<"Fusion", "fusion"> {
  let summary = "Stage 1: where kernels are cut, and how their reductions run";
  let parameters = (ins
    ListOf<"for each kernel in order, the definitions that it stores; the first names it">:$stored,
    ListOf<"reductions that take a pass of their own, though a repair exists">:$passes,
    OptionalParameter<"::mlir::DictionaryAttr", "for a kernel, the number of pieces of each of its loops">:$splits);
}

def TilingAttr : Schedule_Attr<"Tiling", "tiling"> {
  let summary = "Stage 2, for one kernel";
  let description = [{
    `tiles` gives each index its tile's extent; one that is left out, or 1, is a scalar. `order` lists the
    parallel indices from the slowest to the fastest in the numbering of tasks, and those in `reversed` count
    down. With a `group` above 1, the last two are walked in bands of that many tiles of the slower.
  }];
  let parameters = (ins "::mlir::StringAttr":$kernel, "::mlir::DictionaryAttr":$tiles, ListOf<"names">:$order,
                        ListOf<"names">:$reversed, DefaultValuedParameter<"int64_t", "1">:$group);
}

def RolesAttr : Schedule_Attr<"Roles", "roles"> {
  let summary = "Stage 3, for one kernel of a GPU";
  let description = [{
    `warps` compute. With `producer`, one more group of warps issues the bulk copies, into rings of `slots`.
    `overlap` lets asynchronous products run on under other work, and `stagger` makes the computing groups take
    turns to issue them. A `persistent` kernel has one block a processor, each of which walks many tasks.

    `orders` lists, for each loop of products, the nodes of its graph in the order in which a trip runs them.
    "name@1" is in stage 1: it runs a trip behind the nodes of stage 0.
  }];
  let parameters = (ins "::mlir::StringAttr":$kernel, "int64_t":$warps,
                        DefaultValuedParameter<"bool", "false">:$producer,
                        DefaultValuedParameter<"int64_t", "1">:$slots,
                        DefaultValuedParameter<"bool", "false">:$overlap,
                        DefaultValuedParameter<"bool", "false">:$stagger,
                        DefaultValuedParameter<"bool", "false">:$persistent,
                        DefaultValuedParameter<"int64_t", "1",
                                               "blocks that share the copies of a factor by multicast">:$cluster,
                        OptionalParameter<"::mlir::DictionaryAttr", "for a loop, its nodes in order">:$orders);
}

def ScheduleAttr : Schedule_Attr<"Schedule", "plan"> {
  let summary = "The three stages. The scheduler fills in what is missing";
  let parameters = (ins "int64_t":$version, OptionalParameter<"FusionAttr">:$fusion,
                        ListOf<"a tiling for each kernel">:$tilings, ListOf<"roles for each kernel">:$roles);
}

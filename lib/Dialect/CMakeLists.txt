nautilus_tablegen(Spec/Dialect dialect-decls dialect-defs)
nautilus_tablegen(Spec/Ops op-decls op-defs)
nautilus_tablegen(Schedule/Attrs dialect-decls dialect-defs attrdef-decls attrdef-defs)
nautilus_tablegen(Tile/Dialect dialect-decls dialect-defs typedef-decls typedef-defs)
nautilus_tablegen(Tile/Ops op-decls op-defs)
nautilus_tablegen(Simt/Dialect dialect-decls dialect-defs attrdef-decls attrdef-defs typedef-decls typedef-defs)
nautilus_tablegen(Simt/Ops op-decls op-defs)

nautilus_library(NautilusDialect MLIR)

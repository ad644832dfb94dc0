nautilus_tool(nautilus-opt LINK NautilusCompiler NautilusImport)

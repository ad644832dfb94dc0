nautilus_tool(nautilus-tune LINK NautilusImport NautilusTuning)
add_dependencies(nautilus-tune nautilus-measure)

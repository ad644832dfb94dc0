nautilus_tool(nautilus-tune LINK NautilusTuning)
add_dependencies(nautilus-tune nautilus-measure)

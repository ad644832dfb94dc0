nautilus_tool(nautilus-run LINK NautilusCompiler NautilusImport NautilusReport NautilusRuntime NautilusTensors NautilusTuning)
target_compile_definitions(nautilus-run PRIVATE NAUTILUS_VERSION="${PROJECT_VERSION}")
# It starts this one to time the candidates of a search.
add_dependencies(nautilus-run nautilus-measure)
# It opens the emulator at run time.
if(TARGET NautilusEmulator)
  add_dependencies(nautilus-run NautilusEmulator NautilusAmdEmulator)
endif()

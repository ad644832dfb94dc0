nautilus_tool(nautilus-run LINK NautilusCompiler NautilusRuntime NautilusTensors)
target_compile_definitions(nautilus-run PRIVATE NAUTILUS_VERSION="${PROJECT_VERSION}")
# It opens the emulator at run time.
if(TARGET NautilusEmulator)
  add_dependencies(nautilus-run NautilusEmulator)
endif()

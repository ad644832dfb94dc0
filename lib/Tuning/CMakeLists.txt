find_package(SQLite3 REQUIRED)
nautilus_library(NautilusTuning MLIR LINK NautilusCompiler NautilusRuntime NautilusTensors SQLite::SQLite3)
set_source_files_properties(Keys.cpp PROPERTIES COMPILE_DEFINITIONS NAUTILUS_VERSION="${PROJECT_VERSION}")

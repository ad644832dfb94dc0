nautilus_library(NautilusReference MLIR LINK NautilusDialect)
# These loops are most of the time that --verify takes. The precompiled header is for another level.
set_source_files_properties(Fill.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=off" SKIP_PRECOMPILE_HEADERS ON)

nautilus_library(NautilusCpuBenchmark SHARED LINK NautilusRuntime)
target_link_options(NautilusCpuBenchmark PRIVATE -Wl,-z,nodelete)

add_library(CpuHarness STATIC Harness.cpp)
target_link_libraries(CpuHarness PUBLIC NautilusCompiler NautilusRuntime)
nautilus_use_mlir(CpuHarness)

nautilus_unit_test(CpuElementwiseTest MLIR SOURCES ElementwiseTest.cpp LINK CpuHarness)
nautilus_unit_test(CpuRandomKernelTest MLIR SOURCES RandomKernelTest.cpp Interpreter.cpp LINK CpuHarness)
nautilus_unit_test(CpuRuntimeTest MLIR SOURCES RuntimeTest.cpp LINK CpuHarness)
nautilus_python_tests()

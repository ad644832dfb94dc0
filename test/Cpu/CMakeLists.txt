nautilus_unit_test(CpuElementwiseTest MLIR SOURCES ElementwiseTest.cpp Harness.cpp
                   LINK NautilusCompiler NautilusRuntime)
nautilus_unit_test(CpuRandomKernelTest MLIR SOURCES RandomKernelTest.cpp Interpreter.cpp Harness.cpp
                   LINK NautilusCompiler NautilusRuntime)
nautilus_unit_test(CpuRuntimeTest MLIR SOURCES RuntimeTest.cpp Harness.cpp LINK NautilusCompiler NautilusRuntime)
nautilus_python_tests()

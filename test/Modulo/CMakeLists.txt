nautilus_unit_test(ModuloTest MLIR SOURCES GraphTest.cpp SolversTest.cpp LINK NautilusCompiler)
nautilus_python_tests()

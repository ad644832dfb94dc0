nautilus_unit_test(MasksTest MLIR SOURCES MasksTest.cpp LINK NautilusAnalysis)
nautilus_python_tests()

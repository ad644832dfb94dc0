nautilus_unit_test(TuningTest MLIR SOURCES CostModelTest.cpp SearchTest.cpp StoresTest.cpp LINK NautilusTuning)
nautilus_python_tests()

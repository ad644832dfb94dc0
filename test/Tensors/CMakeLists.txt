nautilus_unit_test(Tensors MLIR SOURCES TensorsTest.cpp LINK NautilusTensors)

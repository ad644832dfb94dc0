nautilus_unit_test(ReferenceTest MLIR SOURCES ReferenceTest.cpp LINK NautilusReference)

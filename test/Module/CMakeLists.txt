nautilus_unit_test(Module SOURCES ModuleFileTest.cpp ShapesTest.cpp LINK NautilusModule)

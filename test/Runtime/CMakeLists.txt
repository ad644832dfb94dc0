nautilus_unit_test(Runtime SOURCES CallTest.cpp LINK NautilusRuntime)

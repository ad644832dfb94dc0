add_library(RecordingDriver SHARED RecordingDriver.cpp)
set_target_properties(RecordingDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

nautilus_unit_test(CAPI SOURCES CApiTest.cpp LINK nautilus)
# The driver is loaded already, so the runtime finds it under libcuda's name.
nautilus_unit_test(CAPIStreams SOURCES StreamTest.cpp LINK nautilus RecordingDriver)
nautilus_python_tests()

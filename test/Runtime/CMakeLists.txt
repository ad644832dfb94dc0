nautilus_unit_test(Runtime SOURCES CallTest.cpp LINK NautilusRuntime)
nautilus_unit_test(RuntimeGpus SOURCES GpuTest.cpp LINK NautilusRuntime)
target_compile_definitions(RuntimeGpus PRIVATE NAUTILUS_LIBRARIES="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
add_dependencies(RuntimeGpus NautilusEmulator NautilusAmdEmulator)
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libNautilusAmdEmulator.so ${CMAKE_CURRENT_BINARY_DIR}/libamdhip64.so.7
     SYMBOLIC)
target_link_options(RuntimeGpus PRIVATE LINKER:--disable-new-dtags,-rpath,${CMAKE_CURRENT_BINARY_DIR})
nautilus_python_tests()

# It needs the runtime alone, and no LLVM, so that it can be copied to any machine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(nautilus-measure ${sources})
target_link_libraries(nautilus-measure PRIVATE NautilusRuntime)

# libnautilus_runtime runs Modules. libnautilus holds that too, and the compiler. Both export the C API alone.
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
file(GLOB runtime CONFIGURE_DEPENDS Runtime/*.cpp)
file(GLOB compiler CONFIGURE_DEPENDS Compiler/*.cpp)

add_library(NautilusCalls OBJECT ${runtime})
target_include_directories(NautilusCalls SYSTEM PUBLIC ${DLPACK_INCLUDE_DIR})
target_compile_definitions(NautilusCalls PRIVATE NAUTILUS_VERSION="${PROJECT_VERSION}")

add_library(nautilus_runtime SHARED $<TARGET_OBJECTS:NautilusCalls>)
target_link_libraries(nautilus_runtime PRIVATE NautilusRuntime)

add_library(NautilusCompilations OBJECT ${compiler})
target_include_directories(NautilusCompilations SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
nautilus_use_mlir(NautilusCompilations)
add_library(nautilus SHARED $<TARGET_OBJECTS:NautilusCalls> $<TARGET_OBJECTS:NautilusCompilations>)
target_link_libraries(nautilus PRIVATE NautilusImport NautilusTuning)

set_target_properties(nautilus PROPERTIES EXPORT_NAME Compiler)
set_target_properties(nautilus_runtime PROPERTIES EXPORT_NAME Runtime)
foreach(library nautilus nautilus_runtime)
  target_include_directories(${library} INTERFACE $<INSTALL_INTERFACE:include>)
  # The pool's threads outlive any dlclose.
  target_link_options(${library} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map
                      LINKER:-z,nodelete,--gc-sections,--build-id)
  add_dependencies(${library} NautilusEmulator NautilusAmdEmulator)
endforeach()

# Two libraries, for NVIDIA and for AMD, around one core. Only AMD's needs LLVM, to read its IR.
set(core Fault.cpp Driver/Controls.cpp Machine/Cache.cpp Machine/GlobalMemory.cpp Machine/SharedMemory.cpp Ptx/Types.cpp)
file(GLOB amd CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} Amd/*.cpp)
file(GLOB_RECURSE nvidia CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM nvidia ${core} ${amd})

add_library(NautilusEmulatorCore OBJECT ${core})
add_library(NautilusEmulator SHARED ${nvidia})
add_library(NautilusAmdEmulator SHARED ${amd})
target_link_libraries(NautilusEmulator PRIVATE NautilusEmulatorCore)
target_link_libraries(NautilusAmdEmulator PRIVATE NautilusEmulatorCore ${NAUTILUS_LLVM})
target_include_directories(NautilusAmdEmulator SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

foreach(target NautilusEmulatorCore NautilusEmulator NautilusAmdEmulator)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  # A register is read as words, floats or double words, and a * b + c must round as the code says.
  target_compile_options(${target} PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off -fno-math-errno)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic)
endforeach()

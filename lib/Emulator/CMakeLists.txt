nautilus_library(NautilusEmulator SHARED)
target_include_directories(NautilusEmulator PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
# A register is read as words, floats or double words, and a * b + c must round as the PTX says.
target_compile_options(NautilusEmulator PRIVATE -O2 -fno-strict-aliasing -ffp-contract=off -fno-math-errno)
set_target_properties(NautilusEmulator PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_link_options(NautilusEmulator PRIVATE -Wl,-Bsymbolic)

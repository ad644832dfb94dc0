add_compile_options(-Wall -Wextra -Werror -Wno-unused-parameter -Wno-missing-field-initializers
                    -Wno-missing-designated-field-initializers)
# GCC 12's std::stable_sort calls what its own headers mark as deprecated.
add_compile_options(-U__DEPRECATED)
include_directories(${PROJECT_SOURCE_DIR}/include)
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/include)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()

set(NAUTILUS_MLIR MLIR)
set(NAUTILUS_LLVM LLVM)
if(NAUTILUS_STATIC_LLVM)
  # By path, since their CMake targets would bring in the shared libraries.
  file(GLOB NAUTILUS_MLIR ${LLVM_LIBRARY_DIR}/libMLIR*.a)
  file(GLOB NAUTILUS_LLVM ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  list(APPEND NAUTILUS_LLVM libz.a libzstd.a)
  add_link_options(LINKER:--gc-sections,--exclude-libs,ALL)
endif()

# What a user of MLIR needs. Its headers take 25 s a file, so all such code shares one precompiled header.
add_library(NautilusMlir INTERFACE)
target_include_directories(NautilusMlir SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(NautilusMlir INTERFACE "SHELL:-Xclang -fno-pch-timestamp" -fpch-instantiate-templates)
target_link_libraries(NautilusMlir INTERFACE ${NAUTILUS_MLIR} ${NAUTILUS_LLVM})

add_library(NautilusPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(NautilusPrecompiled PRIVATE NautilusMlir)
target_precompile_headers(NautilusPrecompiled PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)
set_target_properties(NautilusPrecompiled PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(NautilusPrecompiled PRIVATE -fPIC)

function(nautilus_use_mlir target)
  target_link_libraries(${target} PUBLIC NautilusMlir)
  target_precompile_headers(${target} REUSE_FROM NautilusPrecompiled)
  # An executable would be compiled with -fPIE, which the precompiled header was not.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE -fPIC)
  add_dependencies(${target} NautilusGenerated)
endfunction()

function(nautilus_add_subdirectories folder)
  file(GLOB lists CONFIGURE_DEPENDS ${folder}/*/CMakeLists.txt)
  foreach(list ${lists})
    cmake_path(GET list PARENT_PATH child)
    add_subdirectory(${child})
  endforeach()
endfunction()

# nautilus_library(Name [MLIR] [SHARED] [LINK libraries...]): every source file below the current folder.
function(nautilus_library name)
  cmake_parse_arguments(ARG "MLIR;SHARED" "" "LINK" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  if(ARG_SHARED)
    add_library(${name} SHARED ${sources})
  else()
    add_library(${name} STATIC ${sources})
  endif()
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(ARG_MLIR)
    nautilus_use_mlir(${name})
  endif()
endfunction()

# nautilus_tool(name [LINK libraries...]): every source file in the current folder.
function(nautilus_tool name)
  cmake_parse_arguments(ARG "" "" "LINK" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  nautilus_use_mlir(${name})
endfunction()

# nautilus_tablegen(Spec/Ops op-decls op-defs): include/nautilus/Dialect/Spec/Ops.td gives Ops.op-decls.inc, ...
add_custom_target(NautilusGenerated)
function(nautilus_tablegen stem)
  set(include ${PROJECT_SOURCE_DIR}/include)
  foreach(kind ${ARGN})
    set(output ${PROJECT_BINARY_DIR}/include/nautilus/Dialect/${stem}.${kind}.inc)
    cmake_path(GET output PARENT_PATH folder)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen -gen-${kind} -I ${include} -I ${LLVM_INCLUDE_DIR} --write-if-changed
              ${include}/nautilus/Dialect/${stem}.td -o ${output} -d ${output}.d
      DEPENDS ${include}/nautilus/Dialect/${stem}.td
      DEPFILE ${output}.d)
    list(APPEND outputs ${output})
  endforeach()
  string(REPLACE "/" "" name ${stem})
  add_custom_target(Generate${name} DEPENDS ${outputs})
  add_dependencies(NautilusGenerated Generate${name})
endfunction()

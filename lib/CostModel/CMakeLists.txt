nautilus_library(NautilusCostModel MLIR LINK NautilusAnalysis ${CMAKE_DL_LIBS})

# Only the header is needed to build: the library is opened when a search starts.
find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h REQUIRED)
target_include_directories(NautilusCostModel SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})

# Each models/NAME.ubj is built in.
file(GLOB models CONFIGURE_DEPENDS models/*.ubj)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${models})
set(entries "")
foreach(model ${models})
  cmake_path(GET model STEM name)
  file(SIZE ${model} size)
  file(READ ${model} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND entries "{\"${name}\", {\"${bytes}\", ${size}}},\n")
endforeach()
file(CONFIGURE OUTPUT ShippedModels.inc CONTENT "@entries@" @ONLY)

# Each folder here becomes the test Lit.FOLDER.
file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} [A-Z]*)
foreach(folder ${entries})
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
    add_test(NAME Lit.${folder}
             COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv --no-progress-bar -j1 -Dbuild=${PROJECT_BINARY_DIR}
                     -Dllvm_tools=${LLVM_TOOLS_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  endif()
endforeach()

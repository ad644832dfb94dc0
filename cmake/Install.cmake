# The installed tree, and CPack's packages of it. A wheel has its own rules, in python/.
set(programs nautilus-run nautilus-opt nautilus-tune nautilus-measure)
set(emulators NautilusEmulator NautilusAmdEmulator)
# libMLIR is outside the loader's path.
set_target_properties(${programs} ${emulators} nautilus PROPERTIES INSTALL_RPATH ${LLVM_LIBRARY_DIR})
set_target_properties(nautilus nautilus_runtime PROPERTIES SOVERSION 0)

install(TARGETS nautilus nautilus_runtime EXPORT Nautilus LIBRARY DESTINATION lib)
install(TARGETS ${programs} ${emulators} RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(DIRECTORY include/nautilus-c DESTINATION include)
install(DIRECTORY examples docs DESTINATION share/nautilus)
install(FILES README.md LICENSE DESTINATION share/nautilus)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(NautilusConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT Nautilus NAMESPACE Nautilus:: FILE NautilusConfig.cmake DESTINATION lib/cmake/Nautilus)
install(FILES ${PROJECT_BINARY_DIR}/NautilusConfigVersion.cmake DESTINATION lib/cmake/Nautilus)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME nautilus-compiler)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A tensor compiler: from a few lines of algebra to fused GPU and CPU kernels")
set(CPACK_PACKAGE_CONTACT "The Nautilus project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libmlir-${LLVM_VERSION_MAJOR}, libllvm${LLVM_VERSION_MAJOR}, libsqlite3-0, libdlpack-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "lld-${LLVM_VERSION_MAJOR}, libxgboost0, libz3-4")
include(CPack)

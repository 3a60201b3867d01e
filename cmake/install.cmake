# What `cmake --install` puts where. Nothing names the prefix, so the result can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS auxflow-cli auxflow-perf)
install(TARGETS auxflow auxflow-shared EXPORT auxflow
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/auxflow.h TYPE INCLUDE)
install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/auxflow)
install(EXPORT auxflow NAMESPACE auxflow:: FILE auxflow-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(auxflow-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/auxflow-config-version.cmake DESTINATION ${package_folder})

function(install_pkg_config pc_name pc_libs pc_private_libs)
  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/auxflow.pc.in ${pc_name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${pc_name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

list(JOIN linked_libraries " -l" needed)
set(needed "-l${needed} -pthread -l${CMAKE_DL_LIBS}")
install_pkg_config(auxflow -lauxflow "${needed}")
# `pkg-config --static` would leave the linker to choose, and it prefers the shared library.
install_pkg_config(auxflow-static "-l:libauxflow.a ${needed}" "")

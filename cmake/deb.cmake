# `cpack` in the build folder makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DESCRIPTION
    "A command line and a C library that decode the hardware trace in perf.data files,\n"
    "OpenCSD snapshots and bare buffers, and write text, profiles, coverage and\n"
    "timelines.")
string(JOIN "" CPACK_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_PACKAGE_CONTACT "The auxflow project" CACHE STRING "The maintainer of the .deb")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_layout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

# dpkg-shlibdeps cannot see the libraries that are loaded on first use.
file(STRINGS ${capstone_capstone_h_FOLDER}/capstone/capstone.h capstone_major
     REGEX "define CS_API_MAJOR")
string(REGEX MATCH "[0-9]+" capstone_major "${capstone_major}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libarchive13, libcapstone${capstone_major}, libcjson1, libdebuginfod1, liblzma5")
# perf records the trace. The rest is for linking the static library.
string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS linux-perf ${linked_packages})

include(CPack)

cmake_minimum_required(VERSION 3.18)
project(auxflow VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(AUXFLOW_WERROR "Treat warnings as errors" OFF)
option(AUXFLOW_LIBIPT "Use libipt where it is installed" ON)
option(AUXFLOW_TESTS "Build the tests, the capture generator and the benchmark's peers" ON)
set(AUXFLOW_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${AUXFLOW_WERROR}>:-Werror>)
if(AUXFLOW_SANITIZE)
  add_compile_options(-fsanitize=${AUXFLOW_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AUXFLOW_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Sets NAME_LIBRARY, or stops with the Debian package to install.
function(require_library name package)
  find_library(${name}_LIBRARY ${name})
  if(NOT ${name}_LIBRARY)
    message(FATAL_ERROR "lib${name} is missing: install ${package}, or run tools/setup")
  endif()
endfunction()

function(require_header header package)
  string(MAKE_C_IDENTIFIER ${header} name)
  find_path(${name}_FOLDER ${header})
  if(NOT ${name}_FOLDER)
    message(FATAL_ERROR "${header} is missing: install ${package}, or run tools/setup")
  endif()
endfunction()

# These libraries are loaded on first use, so only their headers are needed here.
require_header(capstone/capstone.h libcapstone-dev)
require_header(elfutils/debuginfod.h libdebuginfod-dev)
require_header(elfutils/libdw.h libdw-dev)

require_library(elf libelf-dev)
require_library(iberty libiberty-dev)
require_library(inih libinih-dev)
require_library(opencsd_c_api libopencsd-dev)
require_library(Zydis libzydis-dev)
require_library(zstd libzstd-dev)
if(AUXFLOW_LIBIPT)
  find_library(ipt_LIBRARY ipt)
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS decoder/*.c formats/*.c library/*.c)
# Debian has no libipt for arm64, so one file or the other stands behind libipt_engine.h.
if(AUXFLOW_LIBIPT AND ipt_LIBRARY)
  set(HAVE_LIBIPT ON)
  list(FILTER library_sources EXCLUDE REGEX "/libipt_absent\\.c$")
else()
  list(FILTER library_sources EXCLUDE REGEX "/libipt_engine\\.c$")
endif()

add_library(auxflow STATIC ${library_sources})
target_include_directories(auxflow PUBLIC include PRIVATE .)
target_compile_definitions(auxflow PRIVATE AUXFLOW_VERSION="${PROJECT_VERSION}")
target_link_libraries(auxflow PRIVATE Threads::Threads ${elf_LIBRARY} ${inih_LIBRARY}
                      ${opencsd_c_api_LIBRARY} ${Zydis_LIBRARY} ${zstd_LIBRARY}
                      ${iberty_LIBRARY} ${CMAKE_DL_LIBS})
if(HAVE_LIBIPT)
  target_link_libraries(auxflow PRIVATE ${ipt_LIBRARY})
endif()

add_subdirectory(tools/auxflow)
if(AUXFLOW_TESTS)
  enable_testing()
  add_subdirectory(tools/synth)
  add_subdirectory(tools/bench)
  add_subdirectory(tests)
endif()

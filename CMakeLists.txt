cmake_minimum_required(VERSION 3.18)
project(auxflow VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Intel PT and Arm CoreSight trace to the exact instruction flow")
string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" top_level)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(AUXFLOW_WERROR "Treat warnings as errors" OFF)
option(AUXFLOW_ASSERTS "Check the library's invariants as it runs" OFF)
option(AUXFLOW_LIBIPT "Use libipt where it is installed" ON)
option(AUXFLOW_TESTS "Build the tests, the capture generator and the benchmark's peers"
       ${top_level})
set(AUXFLOW_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
# A load of two paired-up scalars stalls on the stores that have just made them.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g -fno-tree-slp-vectorize")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wconversion $<$<BOOL:${AUXFLOW_WERROR}>:-Werror>)
if(AUXFLOW_SANITIZE)
  add_compile_options(-fsanitize=${AUXFLOW_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${AUXFLOW_SANITIZE})
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/library.cmake)

add_subdirectory(tools/auxflow)
if(AUXFLOW_TESTS)
  enable_testing()
  add_subdirectory(tools/synth)
  add_subdirectory(tools/bench)
  add_subdirectory(tests)
  if(AUXFLOW_FUZZ)
    target_link_libraries(fuzz-convert_files PRIVATE auxflow-commands)
  endif()
endif()
if(top_level)
  # The manual is written by a program, which a cross build can run only with an emulator.
  if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
    add_subdirectory(tools/manual)
  endif()
  include(cmake/install.cmake)
  include(cmake/deb.cmake)
endif()

require_library(cmocka libcmocka-dev)

# Test programs may include internal headers, by their path from the repository root.
function(add_test_program name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE auxflow-internal Threads::Threads)
endfunction()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.c)
foreach(source ${unit_sources})
  get_filename_component(name ${source} NAME_WE)
  add_test_program(unit-${name} ${source})
  target_link_libraries(unit-${name} PRIVATE ${cmocka_LIBRARY})
  add_test(NAME unit-${name} COMMAND unit-${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/examples ${PROJECT_BINARY_DIR}/examples)

# Programs through which the Python tests reach the C API.
add_test_program(driver-feed drivers/feed.c)
add_test_program(driver-interrupts drivers/interrupts.c)
add_test_program(driver-failures drivers/failures.c)
target_sources(driver-failures PRIVATE drivers/faults.c)
set_source_files_properties(drivers/faults.c PROPERTIES COMPILE_OPTIONS
                            "-fno-sanitize=all;-fno-builtin")
target_link_options(driver-failures PRIVATE
                    LINKER:--wrap=mmap,--wrap=munmap,--wrap=write,--wrap=pthread_create)

option(AUXFLOW_FUZZ "Build the libFuzzer targets and instrument the library (needs clang)" OFF)
if(AUXFLOW_FUZZ)
  if(NOT CMAKE_C_COMPILER_ID STREQUAL "Clang")
    message(FATAL_ERROR "AUXFLOW_FUZZ needs clang: configure a new folder with CC=clang")
  endif()
  add_custom_target(fuzzers)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.c)
  foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    add_test_program(fuzz-${name} ${source})
    target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz-${name})
  endforeach()
endif()

# Debian's pytest belongs to Debian's Python, which may not be the first on the PATH.
set(AUXFLOW_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python that has pytest")
add_test(NAME pytest COMMAND ${AUXFLOW_PYTHON} -m pytest tests
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(pytest PROPERTIES ENVIRONMENT AUXFLOW_BUILD=${PROJECT_BINARY_DIR}
                     TIMEOUT 3600)

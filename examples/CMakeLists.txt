# Builds as part of auxflow, or on its own against the installed library.
cmake_minimum_required(VERSION 3.18)
project(auxflow-examples LANGUAGES C)

if(NOT TARGET auxflow::auxflow)
  find_package(auxflow REQUIRED)
endif()

foreach(name read_capture feed_buffers)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE auxflow::auxflow)
endforeach()

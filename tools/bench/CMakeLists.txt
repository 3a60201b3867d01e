# What tools/bench/run needs.
add_custom_target(bench)
add_dependencies(bench auxflow-cli auxflow-synth)

function(add_peer name)
  add_executable(bench-${name} peers/${name}.c ${ARGN})
  set_target_properties(bench-${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(bench bench-${name})
endfunction()

if(HAVE_LIBIPT)
  add_peer(libipt peers/recording.c)
  target_link_libraries(bench-libipt PRIVATE ${ipt_LIBRARY})
endif()

add_peer(opencsd peers/recording.c)
target_link_libraries(bench-opencsd PRIVATE ${opencsd_c_api_LIBRARY})

add_peer(reader)
target_link_libraries(bench-reader PRIVATE auxflow)

add_peer(feeder peers/recording.c)
target_link_libraries(bench-feeder PRIVATE auxflow)

add_peer(writer)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$")
add_library(auxflow-commands OBJECT ${cli_sources})
target_include_directories(auxflow-commands PUBLIC .)
# The static library, because one more shared one would slow every start.
target_link_libraries(auxflow-commands PUBLIC auxflow Threads::Threads ${CMAKE_DL_LIBS})
if(AUXFLOW_FUZZ)
  target_compile_options(auxflow-commands PRIVATE -fsanitize=fuzzer-no-link)
endif()

add_executable(auxflow-cli main.c)
set_target_properties(auxflow-cli PROPERTIES OUTPUT_NAME auxflow)
target_link_libraries(auxflow-cli PRIVATE auxflow-commands)

add_executable(auxflow-perf ../auxflow-perf/main.c)
target_link_libraries(auxflow-perf PRIVATE auxflow-commands)
add_dependencies(auxflow-cli auxflow-perf)

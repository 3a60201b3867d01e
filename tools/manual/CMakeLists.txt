# Makes the manual pages and the bash completion from the tables of commands and options.
add_executable(auxflow-manual main.c completion.c man_pages.c)
target_link_libraries(auxflow-manual PRIVATE auxflow-commands)

set(manual ${PROJECT_BINARY_DIR}/manual)
add_custom_command(
  OUTPUT ${manual}/auxflow.bash
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${manual}/man1
  COMMAND auxflow-manual ${manual}
  DEPENDS auxflow-manual
  VERBATIM)
add_custom_target(auxflow-manual-files ALL DEPENDS ${manual}/auxflow.bash)

install(DIRECTORY ${manual}/man1 TYPE MAN)
install(FILES ../auxflow-perf/auxflow-perf.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/auxflow.bash RENAME auxflow
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

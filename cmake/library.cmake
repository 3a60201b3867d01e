# libauxflow. Its sources are compiled once, for three targets:
#   auxflow            the static library, also called auxflow::static
#   auxflow-shared     the shared library, also called auxflow::auxflow
#   auxflow-internal   for tests, with the internal names still visible

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS decoder/*.c formats/*.c library/*.c)
if(HAVE_LIBIPT)
  list(FILTER library_sources EXCLUDE REGEX "/libipt_absent\\.c$")
else()
  list(FILTER library_sources EXCLUDE REGEX "/libipt_engine\\.c$")
endif()

add_library(auxflow-internal STATIC ${library_sources})
set_target_properties(auxflow-internal PROPERTIES POSITION_INDEPENDENT_CODE ON
                      C_VISIBILITY_PRESET hidden)
target_include_directories(auxflow-internal PRIVATE .)
target_compile_definitions(auxflow-internal PRIVATE AUXFLOW_VERSION="${PROJECT_VERSION}")
if(NOT AUXFLOW_ASSERTS AND NOT AUXFLOW_SANITIZE)
  target_compile_definitions(auxflow-internal PRIVATE NDEBUG)
endif()
# objcopy, below, needs machine code.
target_compile_options(auxflow-internal PRIVATE -fno-semantic-interposition -fno-lto)

# An archive cannot hide a name that its members share. So they become one object, in which all
# that auxflow.h does not declare is local and cannot clash with a program's own names. The pattern
# is there because GCC 12 does not hide a function that has clones for several CPUs.
set(sealed_object ${PROJECT_BINARY_DIR}/libauxflow.o)
add_custom_command(
  OUTPUT ${sealed_object}
  COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:auxflow-internal> -o ${sealed_object}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=auxflow_*
          ${sealed_object}
  DEPENDS auxflow-internal
  VERBATIM)
add_library(auxflow STATIC ${sealed_object})
set_target_properties(auxflow PROPERTIES LINKER_LANGUAGE C EXPORT_NAME static)
add_library(auxflow::static ALIAS auxflow)

set(version_script ${PROJECT_SOURCE_DIR}/cmake/auxflow.map)
add_library(auxflow-shared SHARED $<TARGET_OBJECTS:auxflow-internal>)
set_target_properties(auxflow-shared PROPERTIES LINKER_LANGUAGE C OUTPUT_NAME auxflow
                      EXPORT_NAME auxflow VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
target_link_options(auxflow-shared PRIVATE LINKER:--version-script=${version_script})
add_library(auxflow::auxflow ALIAS auxflow-shared)

foreach(target auxflow auxflow-shared auxflow-internal)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  # Once installed, it names what it needs and leaves the finding to the linker.
  foreach(name ${linked_libraries})
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${${name}_LIBRARY}>
                          $<INSTALL_INTERFACE:-l${name}>)
  endforeach()
  target_link_libraries(${target} PRIVATE -pthread ${CMAKE_DL_LIBS})
endforeach()

if(AUXFLOW_FUZZ)
  target_compile_options(auxflow-internal PRIVATE -fsanitize=fuzzer-no-link)
  foreach(target auxflow auxflow-shared auxflow-internal)
    target_link_options(${target} INTERFACE -fsanitize=fuzzer-no-link)
  endforeach()
endif()

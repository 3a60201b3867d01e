# Run by CPack on the installed files, to make them as Debian's own are.
set(root ${CPACK_TEMPORARY_DIRECTORY}/usr)
file(RENAME ${root}/share/doc/auxflow/LICENSE ${root}/share/doc/auxflow/copyright)
file(APPEND ${root}/share/doc/auxflow/copyright
     "\nThe programs and the shared library contain parts of GNU libiberty, Copyright (C)\n"
     "Free Software Foundation, under /usr/share/common-licenses/LGPL-2.1 or later.\n")

function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "${ARGV0} failed: ${failure}")
  endif()
endfunction()

file(GLOB pages ${root}/share/man/man1/*.1)
run(gzip -9n ${pages})
file(GLOB_RECURSE archive ${root}/libauxflow.a)
run(strip --strip-debug --enable-deterministic-archives ${archive})

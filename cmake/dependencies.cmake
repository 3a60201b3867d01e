# Finds what libauxflow needs, and lists the libraries that it links in `linked_libraries`.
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

set(linked_libraries "")
set(linked_packages "")
macro(require_linked name package)
  require_library(${name} ${package})
  list(APPEND linked_libraries ${name})
  list(APPEND linked_packages ${package})
endmacro()

# These libraries are loaded on first use, so only their headers are needed here.
require_header(archive.h libarchive-dev)
require_header(capstone/capstone.h libcapstone-dev)
require_header(elfutils/debuginfod.h libdebuginfod-dev)
require_header(cjson/cJSON.h libcjson-dev)
require_header(lzma.h liblzma-dev)

# Only for its constants.
require_header(dwarf.h libdw-dev)

require_linked(elf libelf-dev)
require_linked(opencsd_c_api libopencsd-dev)
require_linked(Zydis libzydis-dev)
require_linked(z zlib1g-dev)
require_linked(zstd libzstd-dev)
require_linked(iberty libiberty-dev)

# Debian has no libipt for arm64.
set(HAVE_LIBIPT OFF)
if(AUXFLOW_LIBIPT)
  find_library(ipt_LIBRARY ipt)
  if(ipt_LIBRARY)
    set(HAVE_LIBIPT ON)
    require_linked(ipt libipt-dev)
  endif()
endif()

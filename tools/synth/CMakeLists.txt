cmake_minimum_required(VERSION 3.18)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(auxflow-synth C)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
endif()

find_library(SYNTH_ELF_LIBRARY elf REQUIRED)
find_library(SYNTH_ZSTD_LIBRARY zstd REQUIRED)
find_library(SYNTH_ZYDIS_LIBRARY Zydis REQUIRED)

add_executable(auxflow-synth
  main.c
  code/code.c code/filter.c code/jit.c code/kernel.c code/stubs.c
  common/bytes.c common/run.c common/util.c
  record/image.c record/isa.c record/qemu_log.c record/record.c
  encode/driver.c encode/encode.c encode/fault.c encode/options.c encode/report.c
  encode/scheduler.c encode/sink.c encode/slice.c encode/system.c encode/truth.c
  encode/workload.c
  hardware/bts.c hardware/etm.c hardware/etm3.c hardware/frames.c hardware/pt.c
  hardware/pt_reports.c hardware/spe.c hardware/stream.c hardware/topology.c
  perf/auxtrace_info.c perf/events.c perf/features.c perf/file.c perf/records.c perf/ring.c)
set_target_properties(auxflow-synth PROPERTIES C_STANDARD 11 C_EXTENSIONS ON)
target_compile_definitions(auxflow-synth PRIVATE _GNU_SOURCE)
target_compile_options(auxflow-synth PRIVATE -Wall -Wextra -Wconversion)
target_include_directories(auxflow-synth BEFORE PRIVATE .)
target_link_libraries(auxflow-synth PRIVATE
  ${SYNTH_ELF_LIBRARY} ${SYNTH_ZSTD_LIBRARY} ${SYNTH_ZYDIS_LIBRARY})

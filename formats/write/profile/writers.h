/* The exports that need only counts, and so no order. */
#pragma once

#include "formats/write/profile/binary.h"

exporter write_profile; /* AutoFDO, llvm-profgen and BOLT */
exporter write_lcov;
exporter write_drcov;

/* The same for a binary that is already chosen. */
binary_writer write_profile_of, write_lcov_of, write_drcov_of;

/* What a compiler profile takes off a link-time @address. */
uint64_t profile_base(const struct auxflow_output *output, const struct image *image,
		      uint64_t address);

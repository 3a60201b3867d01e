/* The exports that need only counts, and so no order. */
#pragma once

#include "formats/base/text_out.h"

exporter write_profile; /* AutoFDO, llvm-profgen and BOLT */
exporter write_lcov;
exporter write_drcov;

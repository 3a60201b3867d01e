/* The events that perf makes of an SPE record. One record can give several. */
#pragma once

#include "formats/write/script/lines.h"

/* Of the longest name that @itrace asks for. */
size_t spe_name_width(const struct itrace *itrace);

bool write_spe_events(struct script_lines *lines, const struct span_view *span, bool ends_period,
		      byte_buffer *out);

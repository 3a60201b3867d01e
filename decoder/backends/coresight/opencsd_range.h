/*
 * A range of instructions that OpenCSD reports, checked against the code. Both calls give false,
 * and raise the gap, if it cannot have run. OpenCSD's flow is then false until the next address.
 */
#pragma once

#include "decoder/backends/unit.h"

#include <opencsd/trc_gen_elem_types.h>

/* What shows as soon as @range arrives. */
bool opencsd_check_range(struct unit_decoder *unit, const ocsd_generic_trace_elem *range);
/* Give it to the walker, in as many runs as its length and the mappings need. */
bool opencsd_tell_range(struct unit_decoder *unit, const ocsd_generic_trace_elem *range,
			bool ends_in_call);

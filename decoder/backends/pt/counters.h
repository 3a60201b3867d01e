/* Which event a PEBS counter belongs to. That differs from ring to ring, and over time. */
#pragma once

#include "decoder/backends/pt/decoder.h"

struct counter_owner {
	const struct event *event; /* or NULL */
	bool is_uncertain;         /* it changed hands about now */
};

struct counter_owner pt_counter_owner(const struct pt_decoder *decoder, unsigned counter);

/* Which event a PEBS counter belongs to. That differs from ring to ring, and over time. */
#pragma once

#include "decoder/pt/decoder.h"

struct counter_owner {
	const struct event *event; /* or NULL */
	bool is_in_doubt;          /* it changed hands about now */
};

struct counter_owner pt_counter_owner(const struct pt_decoder *decoder, unsigned counter);

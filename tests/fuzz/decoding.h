/* Decodes a capture every way, and checks that the ways agree. */
#pragma once

#include "tests/fuzz/target.h"

static uint64_t gaps_of(const struct auxflow_summary *summary)
{
	uint64_t gaps = 0;

	for (unsigned i = 0; i < AUXFLOW_CAUSE_COUNT; i++)
		gaps += summary->gaps[i];
	return gaps;
}

/* Gives the counts, or NULL with @error if the capture cannot be decoded at all. */
static struct auxflow_summary *decode_every_way(struct auxflow_capture *capture, bool uses_library,
						struct auxflow_error *error)
{
	struct auxflow_options options = { .size = sizeof options,
					   .jobs = 1,
					   .engine = uses_library ? AUXFLOW_ENGINE_LIBRARY
								  : AUXFLOW_ENGINE_FAST };
	struct auxflow_output output = { .size = sizeof output, .show = AUXFLOW_SHOW_INSTRUCTIONS };

	require(auxflow_dump(capture, nowhere(), error));

	struct auxflow_summary *counted = auxflow_count(capture, &options, error);

	if (!counted)
		return NULL;

	struct auxflow_summary *shown =
		auxflow_export(capture, &options, &output, fileno(nowhere()), error);
	const __typeof__(counted->trace_bytes) *bytes = &counted->trace_bytes;

	require(shown);
	require(!bytes->excluded &&
		bytes->fast + bytes->library + bytes->undecoded == bytes->total);
	require(!gaps_of(counted) == !gaps_of(shown));
	require(gaps_of(counted) || counted->instructions == shown->instructions);
	auxflow_summary_free(shown);
	return counted;
}

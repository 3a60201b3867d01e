/* The threads of a run, and what each of them does with the spans of a job. */
#pragma once

#include "decoder/flow/sink.h"

#include "decoder/backends/unit.h"
#include "decoder/run/totals.h"
#include "decoder/run/tournament.h"

struct crew_member {
	struct worker worker;
	struct totals totals;
	struct tournament order;
	void *renderer;
};

/* Sees each span that the filters keep, in order, before the sink does. */
struct gate {
	/* It may shorten a flow span. False leaves the span out. */
	bool (*admits)(struct gate *gate, struct crew_member *member, struct batch *batch,
		       struct span *span);
};

struct crew {
	const struct unit_setup *setup;
	const struct note *notes;
	struct sink *sink;   /* or NULL */
	struct gate *gate;   /* or NULL */
	bool counts_targets; /* see struct tally */
	VEC(struct crew_member *) members;
};

static inline bool crew_renders_in_turn(const struct crew *crew)
{
	return crew->gate || (crew->sink && crew->sink->follows_calls);
}

/* For one thread. The caller keeps the others out of this call. NULL when out of memory. */
struct crew_member *crew_join(struct crew *crew);
void crew_deinit(struct crew *crew);

/* Merge, filter, add up and render a job. False when out of memory. */
bool crew_render(const struct crew *crew, struct crew_member *member, portion_list *portions,
		 byte_buffer *out);

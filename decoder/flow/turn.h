/* Where time does not tell who runs, a survey of the whole capture does: see run/turns.h. */
#pragma once

#include "decoder/history/history.h"
#include "decoder/input/stream.h"

/* From its position up to the next one's, a stream has the flow of this slice. */
struct turn {
	uint64_t position; /* see position_key() */
	struct slice slice;
	bool is_undecided; /* it may as well be that of a later slice */
};

typedef VEC(struct turn) turn_list;

struct turn_source {
	/* The first call makes the survey, with up to @jobs threads. NULL if that fails. */
	const turn_list *(*turns_of)(struct turn_source *source, const struct stream *stream,
				     unsigned jobs);
};

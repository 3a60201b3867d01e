/* Which units a pass decodes: all, or those that its filters cannot rule out without decoding. */
#pragma once

#include "decoder/backends/backends.h"
#include "decoder/split/split.h"

typedef VEC(struct unit_range) unit_list;

struct plan_lane {
	const struct stream *stream; /* NULL for the notes */
	unit_list units;
};

typedef VEC(struct plan_lane) plan;

void plan_free(plan *lanes);

/* What lies where a unit's flow starts. */
struct unit_start {
	bool is_probed;
	uint64_t time;                   /* or 0 */
	const struct fragment *fragment; /* NULL if no flow starts in it */
	const struct fragment *dated;    /* the one that has the time */
};

struct planner {
	const struct split *split;
	struct unit_setup setup;    /* for probing */
	unit_list *units;           /* for each track; they do not depend on the number of jobs */
	struct unit_start **starts; /* for each stream and unit, once one is probed */
	struct worker *worker;
	struct batch batch;
	struct auxflow_error *error;
	bool failed;
};

/* After any call, look at `failed`. Deinit either way. */
void planner_init(struct planner *planner, const struct split *split,
		  const struct unit_setup *setup, struct auxflow_error *error);
void planner_deinit(struct planner *planner);

/* Whether the timestamps that the trace was set up for are really there. */
bool planner_finds_time(struct planner *planner);

static inline const unit_list *planner_units(const struct planner *planner,
					     const struct stream *stream)
{
	return &planner->units[stream->track - planner->split->tracks.items];
}

/* What lies at the start of a unit. If no flow does, an earlier unit decodes its bytes. */
struct unit_start planner_probe(struct planner *planner, const struct stream *stream, size_t index);

/* The same for any range of blocks. */
struct unit_start planner_probe_blocks(struct planner *planner, const struct stream *stream,
				       struct unit_range blocks);

struct thread_choice {
	/* NULL for all. The flow in question is not after the time @until. */
	bool (*wants)(void *context, const struct stream *stream, int32_t tid, uint64_t until);
	void *context;
};

/* Append those of the stream's units from @first up to @end that may hold what is asked for. */
void planner_select(struct planner *planner, const struct stream *stream, size_t first, size_t end,
		    struct thread_choice threads, unit_list *selected);

/* Whether the filters can keep anything of the stream. */
bool planner_wants_stream(const struct planner *planner, const struct stream *stream);

/* Plan all that the filters keep. */
void planner_plan(struct planner *planner, plan *lanes);
/* Add the lane of notes. */
void planner_add_notes(struct planner *planner, plan *lanes);

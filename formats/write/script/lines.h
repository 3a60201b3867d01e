/* The text of perf script's lines. Each function returns the end of what it wrote. */
#pragma once

#include "formats/write/lines/line_writer.h"
#include "formats/write/script/branches.h"
#include "formats/write/script/cycles.h"
#include "formats/write/script/names.h"
#include "formats/write/script/origin.h"

/* One for each thread that renders. */
struct script_lines {
	struct line_layout layout; /* first, so that a pointer to it is one to the whole */
	const struct script_style *style;
	struct line_writer writer;
	struct name_cache names;
};

/* NULL when out of memory. */
struct script_lines *script_lines_create(const struct script_style *style,
					 struct perf_symbols *symbols, struct line_store *store);
void script_lines_destroy(struct script_lines *lines);

/* What perf calls a sample. Each list has its newest entry last. */
struct script_event {
	const char *name;
	bool has_modifier;
	enum event_type type;
	struct row row;
	uint64_t period;
	uint64_t data_address;
	uint32_t weight;     /* a latency */
	struct ipc ipc;      /* not shown without cycles */
	const char *payload; /* for the field synth, or NULL */
	const uint64_t *callers;
	size_t caller_count;
	bool has_chain;
	const struct branch *branches;
	size_t branch_count;
};

/* For the field callindent. The column keeps its width from line to line, if it can. */
struct indentation {
	size_t depth;
	size_t *column_width;
};

/* All that follows the origin. @out needs LONGEST_LINE bytes. */
char *put_branch(char *out, struct script_lines *lines, const struct row *row, struct ipc ipc,
		 struct indentation indentation);
/* The same, but @out needs event_size() bytes. */
char *put_event(char *out, struct script_lines *lines, const struct script_event *event);

static inline size_t event_size(const struct script_event *event)
{
	enum {
		LONGEST_ADDRESS_NAME = 8 * LONGEST_NAME + 64
	};

	return LONGEST_LINE +
	       (event->caller_count + event->branch_count) * 2 * LONGEST_ADDRESS_NAME;
}

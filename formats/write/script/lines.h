/* The text of perf script's lines.  */
#pragma once

#include "formats/write/lines/line_writer.h"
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

struct script_lines *script_lines_create(const struct script_style *style,
					 struct perf_symbols *symbols, struct line_store *store);
void script_lines_destroy(struct script_lines *lines);

/* A taken branch, or an event such as an interrupt. */
struct branch {
	uint64_t from, to;
	uint32_t node;
	uint8_t kind; /* enum auxflow_kind */
	uint8_t size; /* of its instruction */
};

/* What perf calls a sample. Each list has its newest entry last. */
struct script_event {
	const char *name;
	bool has_modifier;
	enum event_type type;
	struct row row;
	uint64_t period;
	uint64_t data_address;
	const struct trace_report *spe; /* that it is made from, or NULL */
	uint32_t weight;                /* a latency */
	struct ipc ipc;                 /* not shown without cycles */
	const char *payload;            /* for the field synth, or NULL */
	const uint64_t *callers;
	size_t caller_count;
	bool has_chain;
	const struct branch *branches;
	size_t branch_count;
};

/* A branch whose line depends on those before it. */
struct branch_line {
	uint64_t time;
	const struct context *context;
	struct branch branch;
	struct ipc ipc;
	uint32_t depth, column_width; /* for the field callindent */
};

/* Set its `column_width`, which stays as it is from line to line if it can. */
void fit_callindent(struct branch_line *line, struct name_cache *names);

bool write_branch(struct script_lines *lines, const struct branch_line *line, byte_buffer *out);
bool write_event(struct script_lines *lines, uint64_t time, const struct script_event *event,
		 byte_buffer *out);

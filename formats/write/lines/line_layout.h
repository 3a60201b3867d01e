/* What a layout tells the writer of lines. Nothing here runs for each line: the result is kept. */
#pragma once

#include "formats/write/lines/cells.h"

/* Copies go in vectors of this size, and may read and write several of them past their end. */
enum {
	VECTOR_SIZE = 32,
	COPY_OVERRUN = 8 * VECTOR_SIZE
};
typedef char vector __attribute__((vector_size(VECTOR_SIZE), aligned(1), may_alias));

/* Another thread may be writing the surplus bytes, which are never used. */
#ifdef __SANITIZE_THREAD__
#define READS_SURPLUS static inline __attribute__((no_sanitize("thread")))
#else
#define READS_SURPLUS ALWAYS_INLINE
#endif

READS_SURPLUS void copy_vector(void *to, const void *from)
{
	*(vector *)to = *(const vector *)from;
}

/* A fixed size is a few vector moves with no branch, so copy more than is needed. */
ALWAYS_INLINE char *copy_over(char *out, const char *text, size_t length, size_t done,
			      const size_t at_least)
{
#pragma GCC unroll 8
	for (; done < at_least; done += VECTOR_SIZE)
		copy_vector(out + done, text + done);
	for (; unlikely(done < length); done += VECTOR_SIZE)
		copy_vector(out + done, text + done);
	return out + length;
}

enum {
	MAX_PARTS = FIELD_IP + 1,
	LONGEST_PREFIXES = 6 * LONGEST_COMM + 256,
	LONGEST_LINE = FIELD_COUNT * LONGEST_CELL,
};

/* The parts of a line that change with the span. The first is empty if code comes first. */
struct prefixes {
	int32_t cpu, pid, tid;
	const char *comm;
	uint64_t second;   /* in nanoseconds, where the time's whole second begins */
	uint16_t fraction; /* where the digits after the point are, or 0 */
	uint16_t count;
	uint16_t starts[MAX_PARTS + 1];
	char text[LONGEST_PREFIXES + 2 * VECTOR_SIZE];
};

enum line_subject {
	LINE_OF_INSTRUCTION,
	LINE_OF_BRANCH /* it follows that of its instruction */
};

/* Each thread that renders has its own. */
struct line_layout {
	bool shows_instructions, shows_branches;
	bool in_microseconds;
	/* Fill in `fraction` and all that follows it, which start as 0. */
	void (*make_prefixes)(struct line_layout *layout, const struct span_view *span,
			      struct prefixes *prefixes);
	/*
	 * Write what follows each prefix, with begin_part() and end_part(). Returns the end, which
	 * is @out if the row has no line, or NULL when out of memory.
	 */
	char *(*put_parts)(struct line_layout *layout, char *out, const struct row *row,
			   enum line_subject subject);
};

static inline char *begin_part(char *part)
{
	return part + sizeof(uint32_t);
}

static inline char *end_part(char *part, char *end)
{
	uint32_t length = (uint32_t)(end - begin_part(part));

	memcpy(part, &length, sizeof length);
	return end;
}

/* The row of instruction @index of a step, whose node has @offsets (see node_offsets()). */
static inline struct row row_of_step(const struct graph *graph, const struct step *step,
				     const struct context *context, const uint16_t *offsets,
				     unsigned index)
{
	const struct node *node = &graph->nodes[step->node];
	bool branches = offsets[index + 1] == node->size && step->kind != AUXFLOW_KIND_NONE;
	const uint8_t *bytes = node_bytes(graph, node, offsets[index], offsets[index + 1]);

	return (struct row){ .context = context,
			     .ip = step->ip + offsets[index],
			     .to = step->to,
			     .has_ip = true,
			     .isa = node->isa,
			     .has_to = branches,
			     .kind = branches ? step->kind : AUXFLOW_KIND_NONE,
			     .bytes = bytes,
			     .before = bytes ? (uint8_t)region_look_back(
						       &graph->regions[node->region], node->isa,
						       node->offset + offsets[index])
					     : 0,
			     .size = bytes ? (uint8_t)(offsets[index + 1] - offsets[index]) : 0 };
}

static inline struct row row_of_branch(const struct graph *graph, const struct step *step,
				       const struct context *context)
{
	const struct node *node = &graph->nodes[step->node];
	uint16_t offsets[] = { (uint16_t)(node->size - node->last_size), node->size };

	return row_of_step(graph, step, context, offsets, 0);
}

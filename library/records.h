/* How the decoder's spans and steps look in the public struct auxflow_record. */
#pragma once

#include "decoder/flow/sink.h"

/* What a record says about the code. */
struct run_of_code {
	uint64_t ip, to;
	uint16_t size;
	uint8_t instructions, kind, last_size, zeros[3];
};

static inline struct run_of_code run_of(const struct graph *graph, const struct step *step)
{
	const struct node *node = &graph->nodes[step->node];

	return (struct run_of_code){ step->ip,   step->to,        node->size, node->instructions,
				     step->kind, node->last_size, { 0 } };
}

/* In two stores, which set the pace of auxflow_read(). */
ALWAYS_INLINE void describe_run(struct auxflow_record *record, const struct run_of_code *run)
{
	enum {
		ADDRESSES = offsetof(struct run_of_code, size),
		SHAPE = offsetof(struct auxflow_record, size)
	};
	_Static_assert(offsetof(struct auxflow_record, last_size) - SHAPE ==
			       offsetof(struct run_of_code, last_size) - ADDRESSES,
		       "both have the same fields in the same order");

	memcpy((char *)record + offsetof(struct auxflow_record, ip), run, ADDRESSES);
	memcpy((char *)record + SHAPE, (const char *)run + ADDRESSES, sizeof *run - ADDRESSES);
}

void describe_event(struct auxflow_record *record, const struct span_view *span);

/* Of flow, only the time and thread. */
ALWAYS_INLINE void describe_span(struct auxflow_record *record, const struct span_view *span)
{
	*record = (struct auxflow_record){ .time = span->time,
					   .cpu = span->context->cpu,
					   .pid = span->context->pid,
					   .tid = span->context->tid };
	if (unlikely(span->type != SPAN_FLOW))
		describe_event(record, span);
}

#include "decoder/run/function_filter.h"

/* Instructions @first up to @end. An inlined function can begin and end within a run. */
static struct step part_of(struct function_filter *inside, struct step step, unsigned first,
			   unsigned end)
{
	const struct graph *graph = inside->stacks.graph;
	const struct node *node = &graph->nodes[step.node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (!first && end >= node->instructions)
		return step;
	node_offsets(graph, node, offsets);
	if (end < node->instructions)
		step = (struct step){ step.ip, step.ip + offsets[end], step.node, AUXFLOW_KIND_NONE,
				      0 };
	step.ip += offsets[first];
	step.node = graph_part_of(&inside->writer, step.node, first, end,
				  end < node->instructions ? AUXFLOW_KIND_NONE : node->kind);
	return step;
}

/* @step starts at instruction @at of the span, and @edge counts the edges before that. */
static bool keep_inside(struct function_filter *inside, struct span_view *span,
			const struct step *step, uint32_t *at, size_t *edge)
{
	const struct chosen_instructions *chosen = &inside->chosen;
	uint32_t start = *at,
		 end = start + MAX(inside->stacks.graph->nodes[step->node].instructions, 1U);

	for (uint32_t until; *at < end; *at = until) {
		*edge += *edge < chosen->edges.count && chosen->edges.items[*edge] == *at;
		until = *edge < chosen->edges.count ? MIN(chosen->edges.items[*edge], end) : end;
		if (*edge % 2 == 0)
			continue;

		struct step part = part_of(inside, *step, *at - start, until - start);

		span->instructions += inside->stacks.graph->nodes[part.node].instructions;
		if ((inside->keeps_untaken || part.kind != AUXFLOW_KIND_NONE) &&
		    !vec_push(&inside->kept, part))
			return false;
	}
	return !inside->writer.full;
}

static bool filter_flow(struct function_filter *inside, struct span_view *span)
{
	const struct chosen_instructions *chosen = &inside->chosen;
	struct step steps[MAX_GROUP_STEPS];
	uint32_t at = 0;
	size_t edge = 0;

	if (!call_stacks_choose(&inside->stacks, span, &inside->chosen))
		return false;
	if (chosen->edges.count == 1 && !chosen->edges.items[0])
		return true;
	inside->kept.count = span->instructions = 0;
	for (const struct step *step = span->steps.first;
	     chosen->edges.count && step < span->steps.end; step++) {
		size_t count =
			step->group ? path_expand(inside->writer.graph, step, true, steps) : 1;

		for (size_t i = 0; i < count; i++)
			if (!keep_inside(inside, span, step->group ? &steps[i] : step, &at, &edge))
				return false;
	}
	span->steps = steps_of(&inside->kept);
	span->is_hidden = !inside->kept.count && !span->instructions;
	return true;
}

/* Any gap may hide a call to the function, so all are kept. */
static bool apply(struct ordered_filter *filter, struct queued_batch *queued,
		  struct span_view *span)
{
	struct function_filter *inside = (struct function_filter *)filter;

	(void)queued;
	if (span->type == SPAN_FLOW && !span->is_hidden)
		return filter_flow(inside, span);
	if (span->type == SPAN_NOTE || span->type == SPAN_REPORT)
		span->is_hidden |= !call_stacks_keep_note(&inside->stacks, span->context->tid);
	return call_stacks_skim(&inside->stacks, span);
}

bool function_filter_init(struct function_filter *inside, struct auxflow_code *store,
			  const struct auxflow_options *options, bool keeps_untaken)
{
	*inside = (struct function_filter){ .filter = { .apply = apply, .makes_steps = true },
					    .writer.graph = &store->graph,
					    .keeps_untaken = keeps_untaken };
	return call_stacks_init(&inside->stacks, store, call_options_of(options, false), NULL);
}

void function_filter_deinit(struct function_filter *inside)
{
	call_stacks_deinit(&inside->stacks);
	vec_free(&inside->kept);
	vec_free(&inside->chosen.edges);
}

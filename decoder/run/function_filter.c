#include "decoder/run/function_filter.h"

static bool keep_inside(struct function_filter *inside, struct batch *batch, struct span *span)
{
	struct call_stacks *stacks = &inside->stacks;
	struct call_stack *stack =
		call_stack_of(stacks, &batch->contexts.items[span->context], span->at.time);
	uint32_t kept = 0;

	stacks->out_of_memory |= !stack;
	span->instructions = 0;
	for (uint32_t i = 0; stack && i < span->steps; i++) {
		struct step step = batch->steps.items[span->first + i];

		call_stack_arrive(stacks, stack, &step);
		if (call_stack_is_inside_chosen(stack)) {
			span->instructions += stacks->nodes[step.node].instructions;
			batch->steps.items[span->first + kept] = step;
			kept += inside->keeps_untaken || step.kind != AUXFLOW_KIND_NONE;
		}
		call_stack_depart(stacks, stack, &step);
	}
	span->steps = kept & MAX_SPAN_STEPS;
	return kept || span->instructions;
}

/* Any gap may hide a call to the function, so all are kept. */
static bool keeps(struct ordered_filter *filter, struct queued_batch *queued, struct span *span)
{
	struct function_filter *inside = (struct function_filter *)filter;
	struct batch *batch = &queued->batch;
	bool is_kept = true;

	if (span->type == SPAN_FLOW) {
		is_kept = keep_inside(inside, batch, span);
	} else if (span->type == SPAN_GAP) {
		call_stacks_take(&inside->stacks,
				 &(struct span_view){ .type = SPAN_GAP,
						      .gap = &batch->gaps.items[span->first] });
	} else {
		is_kept = call_stacks_keep_note(&inside->stacks,
						batch->contexts.items[span->context].tid);
	}
	filter->out_of_memory = inside->stacks.out_of_memory;
	return is_kept;
}

bool function_filter_init(struct function_filter *inside, struct auxflow_code *store,
			  const char *function, bool keeps_untaken)
{
	*inside = (struct function_filter){ .filter.keeps = keeps, .keeps_untaken = keeps_untaken };
	return call_stacks_init(&inside->stacks, store, function, NULL);
}

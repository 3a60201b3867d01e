#include "formats/write/stacks/runs.h"

bool run_reader_init(struct run_reader *reader, struct graph *graph)
{
	*reader = (struct run_reader){ .graph = graph };
	return path_cache_init(&reader->paths, sizeof(struct run_step));
}

void run_reader_deinit(struct run_reader *reader)
{
	path_cache_deinit(&reader->paths);
}

bool run_reader_begin(struct run_reader *reader, struct call_stacks *stacks,
		      const struct context *context, struct step_range steps)
{
	if (!reader->stack || reader->stack->context.tid != context->tid || context->tid <= 0)
		reader->stack = call_stack_of(stacks, context);
	if (!reader->stack)
		return false;
	reader->next_path = steps.first;
	reader->end = steps.end;
	reader->step = reader->last_step = NULL;
	reader->step_start = reader->read = reader->stack->now.instructions;
	return true;
}

bool run_reader_take(struct run_reader *reader, struct call_stacks *stacks, struct flow_range flow)
{
	const struct step *steps = flow.batch->steps.items;
	const struct span *last = flow.end - 1;

	if (!run_reader_begin(reader, stacks, &flow.batch->contexts.items[flow.first->context],
			      steps ? (struct step_range){ steps + flow.first->first,
							   steps + last->first + last->steps }
				    : (struct step_range){ 0 }) ||
	    !call_stacks_skim_flow(stacks, flow))
		return false;
	call_stack_settle(stacks, reader->stack);
	return !stacks->out_of_memory;
}

static NOINLINE const struct known_path *learn_path(struct run_reader *reader,
						    const struct step *key)
{
	struct step steps[MAX_GROUP_STEPS] = { *key };
	struct run_step items[MAX_GROUP_STEPS];
	size_t count = key->group ? path_expand(reader->graph, key, true, steps) : 1;
	uint16_t instructions = 0;

	for (size_t i = 0; i < count; i++) {
		const struct node *node = &reader->graph->nodes[steps[i].node];

		items[i] = (struct run_step){ steps[i].ip,
					      steps[i].to,
					      steps[i].node,
					      (uint8_t)steps[i].kind,
					      node->instructions,
					      node->instructions &&
						      node_is_conditional(reader->graph, node),
					      node->instructions &&
						      steps[i].kind == AUXFLOW_KIND_JUMP &&
						      node_is_indirect(reader->graph, node) };
		instructions += node->instructions;
	}

	struct known_path *known = path_cache_add(&reader->paths, key, items, count);

	if (known)
		known->instructions = instructions;
	reader->out_of_memory |= !known;
	return known;
}

bool run_reader_next_path(struct run_reader *reader)
{
	while (reader->next_path < reader->end) {
		struct step key = *reader->next_path++;

		key.to = 0;

		const struct known_path *known = path_slot(&reader->paths, &key);

		if (!path_is_known(known, &key) && !(known = learn_path(reader, &key)))
			return false;
		if (reader->step_start + known->instructions > reader->read) {
			reader->step = path_items(&reader->paths, known);
			reader->last_step = reader->step + known->count;
			return true;
		}
		reader->step_start += known->instructions;
	}
	return false;
}

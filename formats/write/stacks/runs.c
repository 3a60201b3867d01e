#include "formats/write/stacks/runs.h"

bool run_reader_init(struct run_reader *reader, struct graph *graph)
{
	*reader = (struct run_reader){ .graph = graph };
	return path_cache_init(&reader->paths, sizeof(struct step));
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
	struct step steps[MAX_GROUP_STEPS];
	size_t count = path_expand(reader->graph, key, true, steps);
	struct known_path *known = path_cache_add(&reader->paths, key, steps, count);

	for (size_t i = 0; known && i < count; i++)
		known->instructions += reader->graph->nodes[steps[i].node].instructions;
	reader->out_of_memory |= !known;
	return known;
}

bool run_reader_next_path(struct run_reader *reader)
{
	while (reader->next_path < reader->end) {
		const struct step *path = reader->next_path++;
		struct step key = *path;

		reader->path_to = path->to;
		if (!path->group) {
			reader->step = path;
			reader->last_step = path + 1;
			return true;
		}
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

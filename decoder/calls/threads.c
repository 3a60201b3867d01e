/* Gives each span of the flow to the stack of its thread. */
#include "decoder/calls/stacks.h"

/* Steps through one function, of which only the last can leave it or change the stack. */
struct path_part {
	uint64_t first_ip;
	uint32_t earlier_instructions; /* of all steps but the last */
	struct step last;
};

static bool stays_inside(const struct step *step, struct function_range at)
{
	return step->kind <= AUXFLOW_KIND_CONDITIONAL && step->to - at.start < at.size;
}

static NOINLINE const struct known_path *learn_path(struct call_stacks *stacks,
						    const struct view *view, const struct step *key)
{
	struct step steps[MAX_GROUP_STEPS],
		path = { .ip = key->ip, .node = key->node, .group = key->group };
	struct path_part parts[MAX_GROUP_STEPS], *part = parts;
	size_t count = path_expand(&stacks->finder.store->graph, &path, true, steps);

	for (size_t i = 0; i < count; i++, part++) {
		struct function_range at = find_function(&stacks->finder, view, steps[i].ip);

		if (!at.function)
			return NULL;
		*part = (struct path_part){ .first_ip = steps[i].ip };
		for (; i + 1 < count && stays_inside(&steps[i], at); i++)
			part->earlier_instructions += stacks->nodes[steps[i].node].instructions;
		part->last = steps[i];
	}
	return path_cache_add(&stacks->paths, key, parts, (size_t)(part - parts));
}

static void take_path(struct call_stacks *stacks, struct call_stack *stack, const struct step *path)
{
	/* The parts depend on the symbols, and not on where the path leads. */
	struct step key = *path;

	key.to = stack->context.view.key;

	const struct known_path *known = path_slot(&stacks->paths, &key);

	if (!path_is_known(known, &key) &&
	    !(known = learn_path(stacks, &stack->context.view, &key))) {
		stacks->out_of_memory = true;
		return;
	}

	const struct path_part *part = path_items(&stacks->paths, known),
			       *end = part + known->count;

	for (; part < end; part++) {
		const struct call_frame *frame =
			stack->frames.count ? vec_last(&stack->frames) : NULL;
		struct step last = part->last;

		if (part + 1 == end && path->to)
			last.to = path->to;
		if (unlikely(stack->state != FLOW_GOES_ON || part->first_ip != stack->expected ||
			     !frame || part->first_ip - frame->at.start >= frame->at.size))
			call_stack_arrive(stacks, stack, &(struct step){ .ip = part->first_ip });
		stack->instructions += part->earlier_instructions;
		call_stack_depart(stacks, stack, &last);
	}
}

struct call_stack *call_stack_of(struct call_stacks *stacks, const struct context *context,
				 uint64_t time)
{
	/* Each CPU has its own idle thread, and its own flow where threads are not known. */
	uint64_t key = pair_key(context->tid > 0 ? 0 : context->cpu + 2, context->tid);
	struct call_stack **known = vec_find(&stacks->stacks, &stacks->index, key);
	struct call_stack *stack = known ? *known : calloc(1, sizeof *stack);

	if (!known && !(stack && vec_add(&stacks->stacks, &stacks->index, key, stack))) {
		free(stack);
		return NULL;
	}
	if (stack->switched_out_at && time > stack->switched_out_at) {
		stack->off_cpu += time - stack->switched_out_at;
		stack->switched_out_at = 0;
	}
	stack->context = *context;
	stack->time = MAX(stack->time, time);
	return stack;
}

/* NULL if no flow of the thread has come yet. */
static struct call_stack *known_stack(const struct call_stacks *stacks, int32_t tid)
{
	uint32_t index = tid > 0 ? index_map_get(&stacks->index, (uint32_t)tid) : NO_INDEX;

	return index == NO_INDEX ? NULL : stacks->stacks.items[index];
}

bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid)
{
	const struct call_stack *stack = known_stack(stacks, tid);

	return !stacks->finder.chosen || (stack && call_stack_is_inside_chosen(stack));
}

static void note_gap(struct call_stack *stack, const struct gap *gap)
{
	bool lacks_code = gap->cause == AUXFLOW_CAUSE_MISSING_CODE ||
			  gap->cause == AUXFLOW_CAUSE_AMBIGUOUS_CODE;

	stack->gaps++;
	/* The hole of a partial fragment shows, if there is one, as a break in the flow. */
	if (gap->cause != AUXFLOW_CAUSE_PARTIAL && stack->state != FLOW_LOST)
		stack->state = lacks_code ? FLOW_LACKED_CODE : FLOW_LOST;
}

static void note_switch_out(struct call_stacks *stacks, const struct span_view *span)
{
	struct call_stack *stack = known_stack(stacks, span->context->tid);

	if (stack && !stack->switched_out_at)
		stack->switched_out_at = MAX(span->time, stack->time);
}

bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span)
{
	if (span->type == SPAN_GAP) {
		struct call_stack *stack = known_stack(stacks, span->gap->tid);

		if (stack)
			note_gap(stack, span->gap);
		for (size_t i = 0; span->gap->tid <= 0 && i < stacks->stacks.count; i++)
			if (stacks->stacks.items[i]->context.tid > 0 ||
			    stacks->stacks.items[i]->context.cpu == span->gap->cpu)
				note_gap(stacks->stacks.items[i], span->gap);
	} else if (span->type == SPAN_NOTE) {
		if (span->note->switch_out && span->time)
			note_switch_out(stacks, span);
	} else if (span->type == SPAN_FLOW) {
		struct call_stack *stack = call_stack_of(stacks, span->context, span->time);

		if (!stack)
			return false;
		for (const struct step *step = span->steps.first; step < span->steps.end; step++) {
			if (step->group) {
				take_path(stacks, stack, step);
				continue;
			}
			call_stack_arrive(stacks, stack, step);
			call_stack_depart(stacks, stack, step);
		}
	}
	return !stacks->out_of_memory;
}

bool call_stacks_init(struct call_stacks *stacks, struct auxflow_code *store, const char *chosen,
		      struct call_listener *listener)
{
	*stacks = (struct call_stacks){ .listener = listener,
					.graph = &store->graph,
					.nodes = store->graph.nodes };
	return function_finder_init(&stacks->finder, store, chosen) &&
	       path_cache_init(&stacks->paths, sizeof(struct path_part));
}

void call_stacks_deinit(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks) {
		vec_free(&(*stack)->frames);
		vec_free(&(*stack)->saved);
		free(*stack);
	}
	vec_free(&stacks->stacks);
	index_map_free(&stacks->index);
	path_cache_deinit(&stacks->paths);
	function_finder_deinit(&stacks->finder);
}

bool call_stacks_check_chosen(const struct call_stacks *stacks, const char *capture_name,
			      struct auxflow_error *error)
{
	return !stacks->finder.chosen || stacks->finder.saw_chosen ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: no function named '%.200s' ran; `auxflow stats --json` lists those that "
		    "did",
		    capture_name, stacks->finder.chosen);
}

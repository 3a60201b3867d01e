#include "formats/write/text/call_tree.h"

static bool add_line(struct call_tree *tree, const struct context *context,
		     const struct call_line *line)
{
	const struct context *told = &tree->told;

	if (!tree->events->count || context->tid != told->tid || context->cpu != told->cpu ||
	    context->pid != told->pid || context->comm != told->comm ||
	    context->view.key != told->view.key) {
		tree->told = *context;
		if (!sink_event_put(tree->events, CALL_EVENT_CONTEXT, tree->told))
			return false;
	}
	return sink_event_put(tree->events, CALL_EVENT_LINE, *line);
}

static bool add_waiting(struct call_tree *tree)
{
	bool waits = tree->waiting;

	tree->waiting = NULL;
	return !waits || add_line(tree, &tree->waiting_context, &tree->waiting_line);
}

static struct call_line line_of(const struct call_tree *tree, const struct call_stack *stack,
				const struct call_frame *frame)
{
	return (struct call_line){ .time = MAX(stack->time, tree->last_time),
				   .ip = frame->at.start,
				   .function = frame->at.function->name,
				   .depth = (uint32_t)(stack->frames.count - 1 -
						       stack->chosen_depth) };
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame)
{
	static const char *const remarks[] = { [ORIGIN_TAIL_CALL] = "tail call",
					       [ORIGIN_KERNEL] = "kernel entry",
					       [ORIGIN_SIGNAL] = "signal",
					       [ORIGIN_FOUND] = "entry not seen",
					       [ORIGIN_RETURNED_TO] = "caller of the above" };
	struct call_tree *tree = (struct call_tree *)listener;

	if (tree->stacks.finder.chosen && !frame->is_inside_chosen)
		return true;
	if (!add_waiting(tree))
		return false;
	tree->waiting = stack;
	tree->waiting_context = stack->context;
	tree->waiting_line = line_of(tree, stack, frame);
	tree->waiting_line.detail = remarks[frame->origin];
	return tree->joins_leaves || add_waiting(tree);
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct call_tree *tree = (struct call_tree *)listener;

	if (tree->stacks.finder.chosen && !frame->is_inside_chosen)
		return true;

	struct call_line line = line_of(tree, stack, frame);

	line.leaves = true;
	line.instructions = stack->instructions - frame->entry_instructions;
	line.has_duration = frame->entry_time;
	line.duration = stack->time - frame->entry_time;
	if (fate != FATE_RETURNED)
		line.detail = fate == FATE_UNWOUND ? "unwound" : "end not seen";
	else if (!frame_is_whole(stack, frame, fate))
		line.detail = "seen in part";
	if (tree->waiting == stack && !line.detail) {
		line.is_leaf = true;
		line.time = tree->waiting_line.time;
		line.detail = tree->waiting_line.detail;
		tree->waiting = NULL;
	}
	return add_waiting(tree) && add_line(tree, &stack->context, &line);
}

bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const char *function)
{
	*tree = (struct call_tree){ .listener = { enter, leave },
				    .joins_leaves = format->for_people };
	return call_stacks_init(&tree->stacks, store, function, &tree->listener);
}

bool call_tree_follow(struct call_tree *tree, const struct span_view *span, byte_buffer *events)
{
	tree->events = events;
	if (!span) {
		/* The lines of the open frames come last, so they must not be dated earlier. */
		vec_foreach (stack, &tree->stacks.stacks)
			tree->last_time = MAX(tree->last_time, (*stack)->time);
		return add_waiting(tree) && call_stacks_finish(&tree->stacks);
	}
	if (span->type == SPAN_FLOW)
		return call_stacks_take(&tree->stacks, span);
	if (!add_waiting(tree) || !call_stacks_take(&tree->stacks, span))
		return false;
	/* The next line must state its context, even if no line came before it in this job. */
	tree->told.comm = NULL;
	return (span->type != SPAN_GAP &&
		!call_stacks_keep_note(&tree->stacks, span->context->tid)) ||
	       sink_event_put(events, SINK_EVENT_SPAN, *span);
}

bool write_call_line(const struct line_format *format, struct auxflow_code *store,
		     const struct context *context, const struct call_line *line, byte_buffer *out)
{
	struct row row = { .time = line->time,
			   .context = context,
			   .ip = line->ip,
			   .has_ip = true,
			   .kind = line->leaves ? AUXFLOW_KIND_RETURN : AUXFLOW_KIND_CALL,
			   .call = { line->function, line->depth, line->instructions,
				     line->duration, line->has_duration, line->is_leaf },
			   .detail = line->detail };

	if (!vec_reserve(out, (size_t)FIELD_COUNT * LONGEST_CELL))
		return false;

	char *end = out->items + out->count;

	for (unsigned i = 0; i < format->column_count; i++)
		end = put_cell(end, format, &format->columns[i], &row, store);
	out->count = (size_t)(stpcpy(end, format->ending) - out->items);
	return true;
}

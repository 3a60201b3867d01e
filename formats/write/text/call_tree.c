#include "formats/write/text/call_tree.h"

static bool write_row(struct call_tree *tree, const struct row *row)
{
	const struct line_format *format = tree->format;

	if (!vec_reserve(tree->out, (size_t)FIELD_COUNT * LONGEST_CELL))
		return false;

	char *end = tree->out->items + tree->out->count;

	for (unsigned i = 0; i < format->column_count; i++)
		end = put_cell(end, format, &format->columns[i], row, tree->store);
	tree->out->count = (size_t)(stpcpy(end, format->ending) - tree->out->items);
	return true;
}

static bool write_waiting(struct call_tree *tree)
{
	bool waits = tree->waiting;

	tree->waiting = NULL;
	return !waits || write_row(tree, &tree->waiting_row);
}

static struct row row_of(const struct call_tree *tree, const struct call_stack *stack,
			 const struct call_frame *frame)
{
	return (struct row){ .time = MAX(stack->time, tree->last_time),
			     .context = &stack->context,
			     .ip = frame->at.start,
			     .has_ip = true,
			     .call = { .function = frame->at.function->name,
				       .depth = stack->frames.count - 1 - stack->chosen_depth } };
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
	if (!write_waiting(tree))
		return false;
	tree->waiting = stack;
	tree->waiting_context = stack->context;
	tree->waiting_row = row_of(tree, stack, frame);
	tree->waiting_row.context = &tree->waiting_context;
	tree->waiting_row.kind = AUXFLOW_KIND_CALL;
	tree->waiting_row.detail = remarks[frame->origin];
	return tree->format->for_people || write_waiting(tree);
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct call_tree *tree = (struct call_tree *)listener;

	if (tree->stacks.finder.chosen && !frame->is_inside_chosen)
		return true;

	struct row row = row_of(tree, stack, frame);

	row.kind = AUXFLOW_KIND_RETURN;
	row.call.instructions = stack->instructions - frame->entry_instructions;
	row.call.has_duration = frame->entry_time;
	row.call.duration = stack->time - frame->entry_time;
	if (fate != FATE_RETURNED)
		row.detail = fate == FATE_UNWOUND ? "unwound" : "end not seen";
	else if (!frame_is_whole(stack, frame, fate))
		row.detail = "seen in part";
	if (tree->waiting == stack && !row.detail) {
		row.call.is_leaf = true;
		row.time = tree->waiting_row.time;
		row.detail = tree->waiting_row.detail;
		tree->waiting = NULL;
	}
	return write_waiting(tree) && write_row(tree, &row);
}

bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const char *function)
{
	*tree = (struct call_tree){ .listener = { enter, leave },
				    .format = format,
				    .store = store };
	return call_stacks_init(&tree->stacks, store, function, &tree->listener);
}

bool call_tree_render(struct call_tree *tree, const struct span_view *span, byte_buffer *out)
{
	tree->out = out;
	return (span->type == SPAN_FLOW || write_waiting(tree)) &&
	       call_stacks_take(&tree->stacks, span);
}

bool call_tree_finish(struct call_tree *tree, byte_buffer *out)
{
	tree->out = out;
	/* Their lines come last, so they must not be dated earlier. */
	vec_foreach (stack, &tree->stacks.stacks)
		tree->last_time = MAX(tree->last_time, (*stack)->time);
	return write_waiting(tree) && call_stacks_finish(&tree->stacks);
}

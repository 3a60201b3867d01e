#include "formats/write/text/call_tree.h"

/* With a minimum duration, a thread's entries are held back until they prove long enough. */
struct held_entries {
	VEC(struct held_entry {
		struct call_line line;
		struct context context;
	})
	entries;
	size_t written;
};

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
	return (struct call_line){ .time = MAX(stack->now.time, tree->last_time),
				   .ip = frame->address,
				   .function = tree->for_people ? frame->function->short_name
								: frame->function->name,
				   .depth = (uint32_t)stack->depth };
}

static const char *remark_on_entry(const struct call_frame *frame)
{
	static const char *const remarks[] = { [ORIGIN_TAIL_CALL] = "tail call",
					       [ORIGIN_KERNEL] = "kernel entry",
					       [ORIGIN_SIGNAL] = "signal",
					       [ORIGIN_NEW_STACK] = "new stack",
					       [ORIGIN_FOUND] = "entry not seen" };

	if (frame->function->role == ROLE_INLINED)
		return "inlined";
	if (frame->is_resumed)
		return "resumed";
	if (frame->is_caller)
		return "caller of the above";
	return frame->is_late && frame->origin != ORIGIN_FOUND ? "entered earlier"
							       : remarks[frame->origin];
}

static const char *remark_on_exit(const struct call_stack *stack, const struct call_frame *frame,
				  enum frame_fate fate)
{
	static const char *const remarks[] = { [FATE_UNWOUND] = "unwound",
					       [FATE_SUSPENDED] = "suspended",
					       [FATE_LOST] = "end not seen" };

	if (remarks[fate])
		return remarks[fate];
	if (!frame_is_whole(stack, frame, fate))
		return "seen in part";
	return stack->is_hidden ? "end not shown" : NULL;
}

static bool add_entry(struct call_tree *tree, const struct call_stack *stack,
		      const struct context *context, const struct call_line *line)
{
	if (!add_waiting(tree))
		return false;
	tree->waiting = stack;
	tree->waiting_context = *context;
	tree->waiting_line = *line;
	return tree->for_people || add_waiting(tree);
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct call_tree *tree = (struct call_tree *)listener;

	if (stack->depth >= tree->most_depth)
		return true;

	struct call_line line = line_of(tree, stack, frame);

	line.detail = remark_on_entry(frame);
	line.call_site =
		tree->shows_call_sites ? frame_call_site(&tree->stacks, stack, frame) : NULL;
	if (!tree->min_duration)
		return add_entry(tree, stack, &stack->context, &line);

	struct held_entries *held = stack->user ?: (stack->user = calloc(1, sizeof *held));

	return held && vec_push(&held->entries, (struct held_entry){ line, stack->context });
}

/* The last of the thread's held entries ends. If it @is_shown, so are all. */
static bool release_entry(struct call_tree *tree, const struct call_stack *stack, bool is_shown)
{
	struct held_entries *held = stack->user;

	for (; is_shown && held->written < held->entries.count; held->written++) {
		const struct held_entry *entry = &held->entries.items[held->written];

		if (!add_entry(tree, stack, &entry->context, &entry->line))
			return false;
	}
	held->entries.count--;
	held->written = MIN(held->written, held->entries.count);
	return true;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct call_tree *tree = (struct call_tree *)listener;

	if (stack->depth >= tree->most_depth)
		return true;

	struct call_line line = line_of(tree, stack, frame);

	line.leaves = true;
	line.instructions = stack->now.instructions - frame->entry.instructions;
	line.has_duration = frame->entry.time;
	line.duration = stack->now.time - frame->entry.time;
	line.detail = remark_on_exit(stack, frame, fate);
	if (tree->min_duration) {
		const struct held_entries *held = stack->user;
		bool is_shown =
			held->written == held->entries.count ||
			(stack->now.time ? line.duration : line.instructions) >= tree->min_duration;

		if (!release_entry(tree, stack, is_shown))
			return false;
		if (!is_shown)
			return true;
	}
	if (tree->waiting == stack && !line.detail) {
		line.is_leaf = true;
		line.time = tree->waiting_line.time;
		line.detail = tree->waiting_line.detail;
		tree->waiting = NULL;
	}
	return add_waiting(tree) && add_line(tree, &stack->context, &line);
}

bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const struct auxflow_options *options,
		    const struct auxflow_output *output)
{
	*tree = (struct call_tree){ .listener = { enter, leave },
				    .for_people = format->for_people,
				    .most_depth = output->depth ?: SIZE_MAX,
				    .min_duration = output->min_duration };
	for (unsigned i = 0; i < format->column_count; i++)
		tree->shows_call_sites |= format->columns[i].field == FIELD_CALL_SITE;
	return call_stacks_init(&tree->stacks, store, call_options_of(options, format->for_people),
				&tree->listener);
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_foreach (stack, &tree->stacks.stacks) {
		struct held_entries *held = (*stack)->user;

		if (held)
			vec_free(&held->entries);
		free(held);
	}
	call_stacks_deinit(&tree->stacks);
}

bool call_tree_follow(struct call_tree *tree, const struct span_view *span, byte_buffer *events)
{
	tree->events = events;
	if (!span) {
		/* The lines of the open frames come last, so they must not be dated earlier. */
		vec_foreach (stack, &tree->stacks.stacks)
			tree->last_time = MAX(tree->last_time, (*stack)->now.time);
		return add_waiting(tree) && call_stacks_finish(&tree->stacks);
	}
	if (span->type == SPAN_FLOW || span->is_hidden) {
		tree->last_time = span->time; /* one thread's flow can suspend frames of another */
		return call_stacks_take(&tree->stacks, span);
	}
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
				     line->duration, line->has_duration, line->is_leaf,
				     line->call_site },
			   .detail = line->detail };

	if (!vec_reserve(out, (size_t)FIELD_COUNT * LONGEST_CELL))
		return false;

	char *end = out->items + out->count;

	for (unsigned i = 0; i < format->column_count; i++)
		end = put_cell(end, format, &format->columns[i], &row, store);
	out->count = (size_t)(stpcpy(end, format->ending) - out->items);
	return true;
}

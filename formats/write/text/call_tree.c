#include "formats/write/text/call_tree.h"

struct open_calls {
	VEC(uint64_t) ids; /* if they are shown */
	/* With a minimum duration, a thread's entries are held back until they prove long enough.
	 */
	VEC(struct held_entry {
		struct call_line line;
		struct context context;
	})
	entries;
	size_t written;
};

static bool is_told(const struct context *told, const struct context *context)
{
	return context->tid == told->tid && context->cpu == told->cpu &&
	       context->pid == told->pid && context->comm == told->comm &&
	       context->view.key == told->view.key;
}

static bool tell_context(struct call_tree *tree, const struct context *context)
{
	if (tree->events->count && is_told(&tree->told, context))
		return true;
	tree->told = *context;
	return sink_event_put(tree->events, CALL_EVENT_CONTEXT, tree->told);
}

/* Room for @count lines, which the caller fills in. */
static struct call_line *add_lines(struct call_tree *tree, const struct context *context,
				   size_t count)
{
	struct call_lines *lines =
		tell_context(tree, context)
			? sink_event_add(tree->events, CALL_EVENT_LINES,
					 sizeof *lines + count * sizeof *lines->lines)
			: NULL;

	if (!lines)
		return NULL;
	lines->count = count;
	return lines->lines;
}

static bool add_line(struct call_tree *tree, const struct context *context,
		     const struct call_line *line)
{
	struct call_line *room = add_lines(tree, context, 1);

	if (room)
		*room = *line;
	return room;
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
	/* One thread's flow can suspend frames of another. */
	uint64_t time = MAX(stack->now.time, tree->stacks.latest->now.time);

	return (struct call_line){ .time = MAX(time, tree->last_time),
				   .ip = frame->address,
				   .function = tree->for_people ? frame->function->short_name
								: frame->function->name,
				   .depth = (uint32_t)stack->depth };
}

static const char *const remarks_by_origin[] = {
	[ORIGIN_TAIL_CALL] = "tail call", [ORIGIN_INLINED] = "inlined",
	[ORIGIN_KERNEL] = "kernel entry", [ORIGIN_SIGNAL] = "signal",
	[ORIGIN_NEW_STACK] = "new stack", [ORIGIN_FOUND] = "entry not seen"
};

static const char *remark_on_entry(const struct call_frame *frame)
{
	if (frame->function->role == ROLE_INLINED)
		return remarks_by_origin[ORIGIN_INLINED];
	if (frame->is_resumed)
		return "resumed";
	if (frame->is_caller)
		return "caller of the above";
	return frame->is_late && frame->origin != ORIGIN_FOUND ? "entered earlier"
							       : remarks_by_origin[frame->origin];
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

static struct open_calls *open_calls_of(struct call_stack *stack)
{
	return stack->user ?: (stack->user = calloc(1, sizeof(struct open_calls)));
}

static void show_ids(const struct open_calls *open, struct call_line *line)
{
	line->id = *vec_last(&open->ids);
	line->parent = open->ids.count > 1 ? vec_last(&open->ids)[-1] : 0;
}

static bool give_id(struct call_tree *tree, struct call_stack *stack, struct call_line *line)
{
	struct open_calls *open = open_calls_of(stack);

	if (!open || !vec_push(&open->ids, ++tree->last_id))
		return false;
	show_ids(open, line);
	return true;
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
	if (tree->shows_ids && !give_id(tree, stack, &line))
		return false;
	if (!tree->min_duration)
		return add_entry(tree, stack, &stack->context, &line);

	struct open_calls *held = open_calls_of(stack);

	return held && vec_push(&held->entries, (struct held_entry){ line, stack->context });
}

/* The last of the thread's held entries ends. If it @is_shown, so are all. */
static bool release_entry(struct call_tree *tree, const struct call_stack *stack, bool is_shown)
{
	struct open_calls *held = stack->user;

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

	if (tree->shows_ids) {
		struct open_calls *open = stack->user;

		show_ids(open, &line);
		open->ids.count--;
	}
	line.leaves = true;
	line.instructions = stack->now.instructions - frame->entry.instructions;
	line.has_duration = frame->entry.time;
	line.duration = stack->now.time - frame->entry.time;
	line.detail = remark_on_exit(stack, frame, fate);
	if (tree->min_duration) {
		const struct open_calls *held = stack->user;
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

/* ---- Plain calls ---- */

ALWAYS_INLINE void put_plain_line(struct call_tree *tree, const struct call_stack *stack,
				  const struct plain_call *call, size_t depth, bool enters,
				  bool leaves, struct call_line *line)
{
	line->time = enters ? call->shown_at : call->exit.time;
	line->ip = call->address;
	line->instructions = leaves ? call->exit.instructions - call->entry.instructions : 0;
	line->duration = leaves ? call->exit.time - call->entry.time : 0;
	line->function = tree->for_people ? call->function->short_name : call->function->name;
	line->detail = enters ? remarks_by_origin[call->origin] : NULL;
	line->call_site = NULL;
	line->id = line->parent = 0;
	line->depth = (uint32_t)depth;
	line->leaves = leaves;
	line->has_duration = leaves && call->entry.time;
	line->is_leaf = enters && leaves;
	if (tree->shows_call_sites && enters)
		line->call_site = call->origin == ORIGIN_INLINED
					  ? call->inlined->call_site
					  : find_code_name(&tree->stacks.finder, &stack->view,
							   call->call_site)
						    .text;
}

ALWAYS_INLINE bool takes_one_line(const struct call_tree *tree, const struct plain_call *call,
				  bool hides_inner)
{
	return tree->for_people & ((call->size == 1) | hides_inner);
}

static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *first, const struct plain_call *end)
{
	struct call_tree *tree = (struct call_tree *)listener;
	const struct plain_call *open[MAX_PLAIN_CALLS];
	size_t open_count = 0, line_count = 0, levels = tree->most_depth - stack->depth;

	if (stack->depth >= tree->most_depth)
		return true;
	for (const struct plain_call *call = first; call < end; call++) {
		size_t level = (size_t)call->depth - first->depth;

		line_count +=
			level < levels ? 2U - takes_one_line(tree, call, level + 1 == levels) : 0;
	}

	struct call_line *line =
		add_waiting(tree) ? add_lines(tree, &stack->context, line_count) : NULL;

	for (const struct plain_call *call = first; line && call < end;) {
		bool hides_inner = open_count + 1 == levels,
		     is_leaf = takes_one_line(tree, call, hides_inner);

		put_plain_line(tree, stack, call, stack->depth + open_count, true, is_leaf, line++);
		open[open_count] = call;
		open_count += !is_leaf;
		call += hides_inner ? call->size : 1;
		while (open_count && open[open_count - 1] + open[open_count - 1]->size <= call) {
			open_count--;
			put_plain_line(tree, stack, open[open_count], stack->depth + open_count,
				       false, true, line++);
		}
	}
	return line;
}

/* ---- The whole ---- */

bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const struct auxflow_options *options,
		    const struct auxflow_output *output)
{
	*tree = (struct call_tree){ .listener = { .enter = enter,
						  .leave = leave,
						  .take_calls =
							  output->min_duration ? NULL : take_calls,
						  .needs_order = true },
				    .for_people = format->for_people,
				    .most_depth = output->depth ?: SIZE_MAX,
				    .min_duration = output->min_duration };
	for (unsigned i = 0; i < format->column_count; i++) {
		enum field field = format->columns[i].field;

		tree->shows_call_sites |= field == FIELD_CALL_SITE;
		tree->shows_ids |= field == FIELD_ID || field == FIELD_PARENT;
	}
	if (tree->shows_ids)
		tree->listener.take_calls = NULL;
	return call_stacks_init(&tree->stacks, store, call_options_of(options, format->for_people),
				&tree->listener);
}

void call_tree_deinit(struct call_tree *tree)
{
	vec_foreach (stack, &tree->stacks.stacks) {
		struct open_calls *held = (*stack)->user;

		if (held) {
			vec_free(&held->entries);
			vec_free(&held->ids);
		}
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
		return call_stacks_skim(&tree->stacks, span);
	}
	if (!add_waiting(tree) || !call_stacks_take(&tree->stacks, span))
		return false;
	/* The next line must state its context, even if no line came before it in this job. */
	tree->told.comm = NULL;
	return (span->type != SPAN_GAP &&
		!call_stacks_keep_note(&tree->stacks, span->context->tid)) ||
	       sink_event_put(events, SINK_EVENT_SPAN, *span);
}

bool call_tree_follow_flow(struct call_tree *tree, struct flow_range flow, byte_buffer *events)
{
	tree->events = events;
	return call_stacks_skim_flow(&tree->stacks, flow);
}

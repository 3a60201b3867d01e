/*
 * After a start in mid-stack, the outer callers show only as the flow returns to them. So each
 * thread weighs into a tree of its own, which joins the whole when the stack starts again.
 */
#include "formats/write/stacks/weights.h"

#include "formats/write/stacks/stack_sink.h"

struct thread_tree {
	struct tree tree;
	/* What the flow was seen to return to, innermost first: each had called the one before. */
	VEC(uint32_t) outermost;
	uint32_t at;
	const char *comm;
	uint64_t reading, gaps; /* when `at` last got its share */
};

struct weights {
	struct stack_sink sink;
	bool by_time;
	struct tree whole;
};

static void weigh(const struct weights *weights, struct thread_tree *thread,
		  const struct call_stack *stack)
{
	uint64_t reading = weights->by_time ? stack->time - stack->off_cpu : stack->instructions;

	/* Time that passed in a gap belongs to no known stack. */
	if (!weights->by_time || (thread->reading && thread->gaps == stack->gaps))
		thread->tree.nodes.items[thread->at].weight[0] += reading - thread->reading;
	thread->reading = reading;
	thread->gaps = stack->gaps;
}

/*
 * The thread's root has a nameless child for each stretch between two returns to an unseen caller.
 * A stretch belongs under the function that the next one begins with.
 */
static bool join(struct weights *weights, struct thread_tree *thread)
{
	struct tree_node *nodes = thread->tree.nodes.items;
	struct tree *whole = &weights->whole;
	uint32_t under = thread->outermost.count ? tree_child(whole, 0, NULL, thread->comm) : 0;

	/* `latest_child` is not needed any more, and holds each node's place in the whole. */
	for (size_t i = thread->outermost.count; i--;) {
		const struct tree_node *first = &nodes[thread->outermost.items[i]];

		nodes[first->parent].latest_child = under;
		if (!under || !(under = tree_child(whole, under, first->function, first->name)))
			return false;
	}
	vec_foreach (node, &thread->tree.nodes) {
		if (!node->function)
			continue;
		node->latest_child = tree_child(whole, nodes[node->parent].latest_child,
						node->function, node->name);
		if (!node->latest_child)
			return false;
		whole->nodes.items[node->latest_child].weight[0] += node->weight[0];
	}
	thread->outermost.count = thread->at = 0;
	return tree_reset(&thread->tree);
}

static bool begin_stretch(struct thread_tree *thread)
{
	thread->at = (uint32_t)thread->tree.nodes.count;
	return vec_push(&thread->tree.nodes, (struct tree_node){ 0 }) &&
	       vec_push(&thread->outermost, thread->at + 1);
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame)
{
	struct weights *weights = (struct weights *)listener;

	if (!stack_sink_keeps(&weights->sink, frame))
		return true;

	struct thread_tree *thread = thread_state(stack, sizeof *thread);

	if (!thread || (!thread->tree.nodes.count && !tree_reset(&thread->tree)))
		return false;
	weigh(weights, thread, stack);

	bool starts = stack->frames.count == 1 && frame->origin != ORIGIN_TAIL_CALL &&
		      !weights->sink.stacks.finder.chosen;

	if ((starts && frame->origin != ORIGIN_RETURNED_TO) ||
	    (weights->sink.stacks.finder.chosen && !thread->tree.nodes.items[thread->at].function &&
	     thread->comm != stack->context.comm))
		if (!join(weights, thread))
			return false;
	if ((starts || !thread->at) && !begin_stretch(thread))
		return false;
	thread->comm = stack->context.comm;
	thread->at =
		tree_child(&thread->tree, thread->at, frame->at.function, frame->at.function->name);
	return thread->at;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct weights *weights = (struct weights *)listener;
	struct thread_tree *thread = stack->user;

	(void)fate;
	if (stack_sink_keeps(&weights->sink, frame) && thread && thread->at) {
		weigh(weights, thread, stack);
		thread->at = thread->tree.nodes.items[thread->at].parent;
	}
	return true;
}

struct auxflow_summary *weigh_stacks(const struct export *export, tree_printer *print,
				     struct auxflow_error *error)
{
	struct weights weights = { { .listener = { enter, leave }, .export = export },
				   .by_time = export->output->by_time };

	if (weights.by_time && !require_time(export, "weights by time", error))
		return NULL;

	struct auxflow_summary *summary = tree_reset(&weights.whole) || fail_memory(error)
						  ? follow_calls(&weights.sink, error)
						  : NULL;
	bool made = summary;

	vec_foreach (stack, &weights.sink.stacks.stacks) {
		struct thread_tree *thread = (*stack)->user;

		if (!thread)
			continue;
		made = made && join(&weights, thread);
		tree_deinit(&thread->tree);
		vec_free(&thread->outermost);
		free(thread);
	}
	made = made && tree_link(&weights.whole) && print(export, &weights.whole);
	tree_deinit(&weights.whole);
	call_stacks_deinit(&weights.sink.stacks);
	return summary_if(summary, made || (summary && fail_memory(error)));
}

const char *frame_suffix(const struct tree_node *node)
{
	const struct dso *dso = node->function ? node->function->dso : NULL;

	if (!dso)
		return "";
	if (dso->in_kernel)
		return "_[k]";
	return dso->file->kind == CODE_JITDUMP || dso->file->kind == CODE_ANONYMOUS ? "_[j]" : "";
}

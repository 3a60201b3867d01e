/*
 * Where a stack's callers are out of sight, they show only as the flow returns to them. So a thread
 * then weighs into a tree of its own, which joins the whole when the stack starts again.
 */
#include "formats/write/stacks/weights.h"

#include "formats/write/stacks/stack_sink.h"

enum {
	DEEPEST = 4096, /* each line of folded stacks has all its callers */
	RECENT_LOG = 15
};

/* What ran between two returns to unseen callers. */
struct stretch {
	uint32_t root;   /* nameless; its nodes follow it */
	uint32_t caller; /* the one that the stretch before belongs under */
};

struct thread_tree {
	struct tree own;
	VEC(struct stretch) stretches;
	struct tree *tree; /* that has `at`: its own or the whole; NULL before its first frame */
	uint32_t at;
	uint32_t serial; /* of `own`, which gets a new one with each use */
	const char *comm;
	uint64_t reading, gaps; /* when `at` last got its share */
	bool had_time;
};

/*
 * An edge of a tree, with the index of its function. It is kept under the hash of its node, which
 * is known without the caller's node. So the loads of nested calls do not wait for each other.
 */
struct recent_call {
	uint32_t tree, caller, function, node;
};

struct weights {
	struct stack_sink sink;
	bool by_time;
	struct tree whole;
	VEC(uint32_t) joined; /* each node's place in the whole */
	struct recent_call *recent;
	uint32_t serial;
};

/* @spared are the last instructions, which go to the next node. */
ALWAYS_INLINE void weigh(const struct weights *weights, struct thread_tree *thread,
			 const struct call_stack *stack, bool has_frame, uint64_t spared)
{
	struct meters now = shown_meters(stack);
	uint64_t reading = weights->by_time ? now.time - now.off_cpu
					    : MAX(now.instructions - spared, thread->reading);

	/* Time that passed in a gap belongs to no known stack. */
	if (has_frame && thread->tree &&
	    (!weights->by_time || (thread->had_time && thread->gaps == now.gaps)))
		*tree_weights(thread->tree, thread->at) += reading - thread->reading;
	thread->reading = reading;
	thread->gaps = now.gaps;
	thread->had_time = stack->now.time;
}

static bool join(struct weights *weights, struct thread_tree *thread)
{
	struct tree *own = &thread->own, *whole = &weights->whole;
	size_t end = own->nodes.count;

	if (!thread->stretches.count)
		return true;

	uint32_t under = tree_child(whole, 0, NULL, thread->comm);

	if (!under || !vec_reserve(&weights->joined, end))
		return false;

	uint32_t *joined = weights->joined.items;

	while (thread->stretches.count) {
		struct stretch stretch = thread->stretches.items[--thread->stretches.count];

		joined[stretch.root] = under;
		for (uint32_t at = stretch.root + 1; at < end; at++) {
			const struct tree_node *node = &own->nodes.items[at];

			joined[at] =
				tree_child(whole, joined[node->parent], node->function, node->name);
			if (!joined[at])
				return false;
			*tree_weights(whole, joined[at]) += *tree_weights(own, at);
		}
		under = joined[stretch.caller];
		end = stretch.root;
	}
	return true;
}

static bool begin_own_tree(struct weights *weights, struct thread_tree *thread)
{
	if (weights->serial == UINT32_MAX)
		return false;
	thread->serial = ++weights->serial;
	return tree_reset(&thread->own, 1);
}

/* Choose where the outermost @frame goes. */
static bool begin_stack(struct weights *weights, struct thread_tree *thread,
			const struct call_stack *stack, const struct call_frame *frame)
{
	bool is_all_shown = !weights->sink.stacks.finder.options.chosen;
	bool is_caller = is_all_shown && frame->is_caller && thread->stretches.count;

	if (!is_caller && !join(weights, thread))
		return false;
	if (!is_caller && (!is_all_shown || frame->first_origin != ORIGIN_FOUND)) {
		thread->tree = &weights->whole;
		thread->at = tree_child(thread->tree, 0, NULL, stack->context.comm);
		return thread->at;
	}
	if (!thread->stretches.count && !begin_own_tree(weights, thread))
		return false;
	thread->tree = &thread->own;
	thread->at = tree_add_root(&thread->own);
	return thread->at &&
	       vec_push(&thread->stretches, (struct stretch){ thread->at, thread->at });
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct weights *weights = (struct weights *)listener;
	struct thread_tree *thread = thread_state(stack, sizeof *thread);

	if (!thread)
		return false;
	weigh(weights, thread, stack, stack->depth,
	      frame->is_late || frame->is_resumed
		      ? 0
		      : stack->now.instructions - frame->entry.instructions);
	if (unlikely(!stack->depth || !thread->tree) &&
	    (frame->origin != ORIGIN_TAIL_CALL || frame->is_resumed || frame->is_late ||
	     thread->tree != &thread->own) &&
	    !begin_stack(weights, thread, stack, frame))
		return false;

	uint32_t parent = thread->at;

	assert(thread->tree && thread->tree->nodes.items);

	/* An exec renames the thread in the kernel, above the frames of the old program. */
	if (!frame->function->in_kernel || !stack->depth)
		thread->comm = stack->context.comm;
	thread->at = tree_child(thread->tree, parent, frame->function, frame->function->name);
	if (unlikely(frame->is_caller) && thread->stretches.count &&
	    vec_last(&thread->stretches)->caller == parent)
		vec_last(&thread->stretches)->caller = thread->at;
	return thread->at;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct thread_tree *thread = stack->user;

	(void)frame, (void)fate;
	weigh((struct weights *)listener, thread, stack, true, 0);
	thread->at = thread->tree->nodes.items[thread->at].parent;
	return true;
}

static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *first, const struct plain_call *end)
{
	struct weights *weights = (struct weights *)listener;
	struct thread_tree *thread = stack->user;
	struct tree *tree = thread->tree;
	bool by_time = weights->by_time;
	uint32_t serial = tree == &thread->own ? thread->serial : 0;
	uint32_t callers[MAX_PLAIN_CALLS + 2], hashes[MAX_PLAIN_CALLS + 2];
	const struct plain_call *last = first;

	weigh(weights, thread, stack, true, 0);
	callers[first->depth] = thread->at;
	hashes[first->depth] = tree->nodes.items[thread->at].hash;
	if (!first->function->in_kernel)
		thread->comm = stack->context.comm;
	for (const struct plain_call *call = first; call < end; call++) {
		uint32_t caller = callers[call->depth], function = call->function->index;
		uint32_t hash = hashes[call->depth + 1] =
			tree_hash(hashes[call->depth], call->function);
		struct recent_call *recent =
			&weights->recent[hash >> (TREE_HASH_BITS - RECENT_LOG)];
		uint64_t weight = by_time ? call->exit.time - call->shown_at
					  : call->exit.instructions - call->entry.instructions;

		if (unlikely(recent->caller != caller || recent->function != function ||
			     recent->tree != serial)) {
			*recent = (struct recent_call){ serial, caller, function,
							tree_child(tree, caller, call->function,
								   call->function->name) };
			if (!recent->node)
				return false;
		}
		tree->weights.items[recent->node] += weight;
		tree->weights.items[caller] -= weight;
		callers[call->depth + 1] = recent->node;
		last = call->depth == first->depth ? call : last;
	}
	stack->now.time = last->exit.time;
	stack->now.instructions = last->exit.instructions;
	weigh(weights, thread, stack, true, 0);
	return true;
}

struct auxflow_summary *weigh_stacks(const struct export *export, bool for_people,
				     tree_printer *print, struct auxflow_error *error)
{
	struct weights weights = {
		{ .listener = { .enter = enter, .leave = leave, .take_calls = take_calls },
		  .export = export,
		  .folds_stubs = for_people },
		.by_time = export->output->by_time
	};

	if (weights.by_time && !require_time(export, "weights by time", error))
		return NULL;

	weights.recent = calloc(1 << RECENT_LOG, sizeof *weights.recent);

	bool is_ready = (weights.recent && tree_reset(&weights.whole, 1)) || fail_memory(error);
	struct auxflow_summary *summary = is_ready ? follow_calls(&weights.sink, error) : NULL;
	bool made = summary;

	vec_foreach (stack, &weights.sink.stacks.stacks) {
		struct thread_tree *thread = (*stack)->user;

		if (!thread)
			continue;
		made = made && join(&weights, thread);
		tree_deinit(&thread->own);
		vec_free(&thread->stretches);
		free(thread);
	}
	made = made && tree_limit_depth(&weights.whole, DEEPEST + 1) && tree_sort(&weights.whole) &&
	       print(export, &weights.whole);
	tree_deinit(&weights.whole);
	vec_free(&weights.joined);
	free(weights.recent);
	call_stacks_deinit(&weights.sink.stacks);
	return summary_if(summary, made || (summary && fail_memory(error)));
}

const char *frame_suffix(const struct tree_node *node)
{
	const struct dso *dso = node->function ? node->function->dso : NULL;

	if (!dso)
		return "";
	if (node->function->role == ROLE_INLINED)
		return "_[i]";
	if (dso->in_kernel)
		return "_[k]";
	return dso->file->kind == CODE_JITDUMP || dso->file->kind == CODE_ANONYMOUS ? "_[j]" : "";
}

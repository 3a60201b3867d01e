#include "formats/write/stacks/comparison.h"

#include "formats/base/numbers.h"
#include "formats/write/stacks/stack_sink.h"
#include "formats/write/stacks/tree.h"

#include <inttypes.h>

enum {
	CALLS = COMPARED_CALLS, /* the columns of the tree that count calls follow the weights */
	DEEPEST_SHOWN = 12,
	SMALLEST_SHARE = 100 /* one in so many */
};

/* One of the calls, as it is followed. */
struct followed {
	const struct call_stack *stack; /* NULL unless it is running */
	size_t depth;
	uint64_t serial; /* of its frame, or of the last that it reached by tail calls */
	uint32_t at;
	VEC(uint32_t) callers; /* for each open frame, the node that it will return to */
	bool has_jumped;       /* the next frame goes on with the last one's call */
};

struct comparison {
	struct stack_sink sink;
	const struct call_example *calls;
	bool by_time, on_cpu;
	struct tree tree; /* with a column for each call; weights include callees */
	struct followed followed[COMPARED_CALLS];
};

static uint64_t reading(const struct comparison *comparison, const struct call_stack *stack)
{
	return comparison->by_time ? stack->now.time - comparison->on_cpu * stack->now.off_cpu
				   : stack->now.instructions;
}

static bool begins(const struct call_example *call, uint64_t serial, const struct call_stack *stack,
		   const struct call_frame *frame)
{
	if (frame->serial != serial || call->is_inlined != (frame->function->role == ROLE_INLINED))
		return false;
	return !call->is_inlined ||
	       (stack->now.instructions >= call->first_instruction &&
		stack->now.instructions < call->last_instruction && frame->function->is_chosen);
}

/* A function that was jumped to is shown under the one that jumped. */
static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	struct comparison *comparison = (struct comparison *)listener;
	const char *chosen = comparison->sink.stacks.finder.options.chosen;

	for (int i = 0; i < COMPARED_CALLS; i++) {
		struct followed *call = &comparison->followed[i];
		bool is_root =
			!call->stack && begins(&comparison->calls[i], call->serial, stack, frame);

		if (is_root) {
			call->stack = stack;
			call->depth = stack->depth;
		}
		if (!call->stack || call->stack != stack)
			continue;
		if (!call->has_jumped && !vec_push(&call->callers, call->at))
			return false;
		call->has_jumped = false;
		call->serial = stack->depth == call->depth ? frame->serial : call->serial;
		call->at = tree_child(&comparison->tree, call->at, frame->function,
				      is_root ? chosen : frame->function->short_name);
		if (!call->at)
			return false;

		uint64_t *weights = tree_weights(&comparison->tree, call->at);

		if (is_root)
			weights[CALLS + i] = 1;
		else
			weights[CALLS + i] += !frame->is_resumed;
		weights[i] -= reading(comparison, stack);
		if (!comparison->by_time && !frame->is_resumed)
			weights[i] +=
				stack->now.instructions - frame->entry.instructions; /* of a stub */
	}
	return true;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	struct comparison *comparison = (struct comparison *)listener;
	struct tree_node *nodes = comparison->tree.nodes.items;

	(void)frame;
	for (int i = 0; i < COMPARED_CALLS; i++) {
		struct followed *call = &comparison->followed[i];

		if (call->stack != stack ||
		    (call->has_jumped = fate == FATE_TAIL_CALL && !stack->is_hidden))
			continue;
		for (uint32_t caller = call->callers.items[--call->callers.count];
		     call->at != caller; call->at = nodes[call->at].parent)
			tree_weights(&comparison->tree, call->at)[i] += reading(comparison, stack);
		if (!call->callers.count)
			call->stack = NULL;
	}
	return true;
}

static void print_example(const struct export *export, const char *title,
			  const struct call_example *call, bool by_time)
{
	struct text_out *text = export->text;
	char range[2 * LONGEST_NUMBER] = "";

	text_print(text, "%s: call %" PRIu64 ", %" PRIu64 " instructions", title, call->number,
		   call->instructions);
	if (by_time) {
		text_print(text, ", %" PRIu64 " %s, of which %" PRIu64 " off the CPU",
			   call->nanoseconds,
			   split_counts_ticks(&export->capture->split) ? "ticks" : "ns",
			   call->off_cpu);
		*put_seconds(stpcpy(put_seconds(range, call->start), ","), call->end) = '\0';
	}
	text_print(text, "\n  auxflow decode %s --show calls",
		   export->output->capture_words ?: "CAPTURE");
	if (call->tid >= 0)
		text_print(text, " --tid %d", call->tid);
	text_print(text, "%s%s\n", by_time ? " --time " : "", range);
}

static void print_tree(struct text_out *text, const struct comparison *comparison)
{
	const struct tree *tree = &comparison->tree;
	const struct tree_node *nodes = tree->nodes.items;
	const uint64_t *top = tree_weights(tree, nodes->first_child);
	const char *unit = !comparison->by_time ? "instructions"
			   : comparison->on_cpu ? "ns on CPU"
						: "ns";
	size_t depth = 0;
	bool is_shown = true;

	text_print(text, "\n%21s  %21s\n%12s %8s  %12s %8s  function\n", "slowest", "typical", unit,
		   "calls", unit, "calls");
	for (uint32_t at = 0;
	     (at = tree_next(tree, at, is_shown && depth < DEEPEST_SHOWN, &depth));) {
		const uint64_t *weights = tree_weights(tree, at);

		is_shown = depth == 1;
		for (int i = 0; i < COMPARED_CALLS; i++)
			is_shown |= weights[i] > top[i] / SMALLEST_SHARE;
		if (!is_shown)
			continue;
		for (int i = 0; i < COMPARED_CALLS; i++)
			text_print(text, "%12" PRIu64 " %8" PRIu64 "  ", weights[i],
				   weights[CALLS + i]);
		text_print(text, "%*s", 2 * (int)(depth - 1), "");
		text_name(text, nodes[at].name, "");
		text_print(text, "\n");
	}
}

bool compare_calls(const struct export *export, const struct call_example calls[COMPARED_CALLS],
		   bool has_time, struct auxflow_error *error)
{
	enum auxflow_rank rank = export->output->rank;
	struct comparison comparison = { { .listener = { .enter = enter, .leave = leave },
					   .export = export,
					   .folds_stubs = true },
					 .calls = calls,
					 .by_time = has_time && rank != AUXFLOW_RANK_INSTRUCTIONS,
					 .on_cpu = rank != AUXFLOW_RANK_TIME,
					 .followed = { { .serial = calls[SLOWEST].serial },
						       { .serial = calls[TYPICAL].serial } } };
	struct auxflow_summary *summary =
		tree_reset(&comparison.tree, CALLS + COMPARED_CALLS) || fail_memory(error)
			? follow_calls(&comparison.sink, error)
			: NULL;
	bool made = summary && (tree_sort(&comparison.tree) || fail_memory(error));

	if (made) {
		print_example(export, "\nslowest", &calls[SLOWEST], has_time);
		print_example(export, "typical", &calls[TYPICAL], has_time);
		print_tree(export->text, &comparison);
	}
	summary_if(summary, false);
	for (int i = 0; i < COMPARED_CALLS; i++)
		vec_free(&comparison.followed[i].callers);
	tree_deinit(&comparison.tree);
	call_stacks_deinit(&comparison.sink.stacks);
	return made;
}

#include "formats/write/stacks/comparison.h"

#include "formats/base/numbers.h"
#include "formats/write/stacks/stack_sink.h"
#include "formats/write/stacks/tree.h"

#include <inttypes.h>

enum {
	DEEPEST_SHOWN = 12,
	SMALLEST_SHARE = 100 /* one in so many */
};

struct comparison {
	struct stack_sink sink;
	const struct call_example *calls;
	bool by_time;
	struct tree tree; /* with a column for each call; weights include callees */
	const struct call_stack *inside[COMPARED_CALLS];
	uint32_t at[COMPARED_CALLS];
};

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame)
{
	struct comparison *comparison = (struct comparison *)listener;

	for (int i = 0; i < COMPARED_CALLS; i++) {
		if (frame->serial == comparison->calls[i].serial)
			comparison->inside[i] = stack;
		if (comparison->inside[i] == stack &&
		    !(comparison->at[i] = tree_child(&comparison->tree, comparison->at[i],
						     frame->at.function, frame->at.function->name)))
			return false;
	}
	return true;
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct comparison *comparison = (struct comparison *)listener;

	(void)fate;
	for (int i = 0; i < COMPARED_CALLS; i++) {
		struct tree_node *node = &comparison->tree.nodes.items[comparison->at[i]];

		if (comparison->inside[i] != stack)
			continue;
		node->calls[i]++;
		node->weight[i] += comparison->by_time
					   ? stack->time - frame->entry_time
					   : stack->instructions - frame->entry_instructions;
		comparison->at[i] = node->parent;
		if (!node->parent)
			comparison->inside[i] = NULL;
	}
	return true;
}

static void print_example(struct text_out *text, const char *title, const struct call_example *call,
			  bool by_time)
{
	char range[2 * LONGEST_NUMBER] = "";

	text_print(text, "%s: %" PRIu64 " instructions", title, call->instructions);
	if (by_time) {
		text_print(text, ", %" PRIu64 " ns, of which %" PRIu64 " off the CPU",
			   call->end - call->start, call->off_cpu);
		*put_seconds(stpcpy(put_seconds(range, call->start), ","), call->end) = '\0';
	}
	text_print(text, "\n  auxflow decode --show calls");
	if (call->tid >= 0)
		text_print(text, " --tid %d", call->tid);
	text_print(text, "%s%s\n", by_time ? " --time " : "", range);
}

static void print_tree(struct text_out *text, const struct tree *tree, bool by_time)
{
	const struct tree_node *nodes = tree->nodes.items, *top = &nodes[nodes->first_child];
	const char *unit = by_time ? "ns" : "instructions";
	size_t depth = 0;
	bool is_shown = true;

	text_print(text, "\n%21s  %21s\n%12s %8s  %12s %8s  function\n", "slowest", "typical", unit,
		   "calls", unit, "calls");
	for (uint32_t at = 0;
	     (at = tree_next(tree, at, is_shown && depth < DEEPEST_SHOWN, &depth));) {
		is_shown = depth == 1;
		for (int i = 0; i < COMPARED_CALLS; i++)
			is_shown |= nodes[at].weight[i] > top->weight[i] / SMALLEST_SHARE;
		if (!is_shown)
			continue;
		for (int i = 0; i < COMPARED_CALLS; i++)
			text_print(text, "%12" PRIu64 " %8" PRIu64 "  ", nodes[at].weight[i],
				   nodes[at].calls[i]);
		text_print(text, "%*s", 2 * (int)(depth - 1), "");
		text_name(text, nodes[at].name, "");
		text_print(text, "\n");
	}
}

bool compare_calls(const struct export *export, const struct call_example calls[COMPARED_CALLS],
		   bool by_time, struct auxflow_error *error)
{
	struct comparison comparison = { { .listener = { enter, leave }, .export = export },
					 .calls = calls,
					 .by_time = by_time };
	struct auxflow_summary *summary = tree_reset(&comparison.tree) || fail_memory(error)
						  ? follow_calls(&comparison.sink, error)
						  : NULL;
	bool made = summary && (tree_link(&comparison.tree) || fail_memory(error));

	if (made) {
		print_example(export->text, "\nslowest", &calls[SLOWEST], by_time);
		print_example(export->text, "typical", &calls[TYPICAL], by_time);
		print_tree(export->text, &comparison.tree, by_time);
	}
	summary_if(summary, false);
	tree_deinit(&comparison.tree);
	call_stacks_deinit(&comparison.sink.stacks);
	return made;
}

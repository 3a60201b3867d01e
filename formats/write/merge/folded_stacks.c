#include "formats/write/merge/readers.h"

#include <inttypes.h>

bool read_folded(struct line_reader *lines, struct folded_sum *sum, struct string_pool *names)
{
	for (; lines->at; advance(lines)) {
		if (format_of_line(lines->at) != AUXFLOW_FORMAT_FOLDED)
			return false;

		char *frames = take_rest(lines), *space = frames ? strrchr(frames, ' ') : NULL;
		uint64_t weight;

		if (!space || space == frames)
			return false;
		lines->at = space + 1;
		if (!take_number(lines, 10, &weight) || *lines->at)
			return false;
		*space = '\0';

		const char *pooled = pool_string(names, frames);
		struct folded_stack *stack =
			vec_find_or_add(&sum->stacks, &sum->index, (uintptr_t)pooled,
					(struct folded_stack){ pooled, 0 });

		if (!reader_check(lines, stack && !names->out_of_memory))
			return false;
		stack->weight = add_counts(stack->weight, weight);
	}
	return true;
}

DEFINE_ORDER(compare_stacks, struct folded_stack, strcmp(a->frames, b->frames))

void print_folded(struct folded_sum *sum, struct text_out *text)
{
	vec_sort(&sum->stacks, compare_stacks);
	vec_foreach (stack, &sum->stacks) {
		text_bytes(text, stack->frames, strlen(stack->frames));
		text_print(text, " %" PRIu64 "\n", stack->weight);
	}
}

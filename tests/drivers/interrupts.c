/*
 * driver-interrupts CAPTURE SYMFS prints a line for each interrupt: the thread, time and address,
 * and then the range of addresses and the name of each real frame, innermost first.
 */
#include "decoder/calls/frames.h"
#include "decoder/run/pass.h"

#include <inttypes.h>

struct printer {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
};

/* @code is in the file that has @address. */
static void print_code(struct mover it, const struct function *code, uint64_t address)
{
	uint64_t bias = address -
			view_locate(&it.stack->view, it.stacks->finder.store, address).link_address;
	uint64_t start = code->symbol ? code->symbol->address + bias : 0;
	uint64_t end =
		view_locate(&it.stack->view, it.stacks->finder.store, start).same_until + bias;

	printf("\t%" PRIx64 " %" PRIx64 " %.100s", start, code->symbol ? end : UINT64_MAX,
	       code->name);
}

static void print_stack(struct mover it, const struct span_view *span, uint64_t ip)
{
	const struct function *innermost = site_at(it, ip).site.code;

	printf("%d %" PRIu64 " %" PRIx64, span->context->tid, span->time, ip);
	for (size_t depth = depth_of(it); depth; depth--) {
		if (depth == depth_of(it) && innermost->is_folded)
			print_code(it, innermost, ip);
		else
			print_code(it, frame_at(it, depth)->at.code, frame_at(it, depth)->address);
	}
	printf("\n");
}

static bool take(struct call_stacks *stacks, struct span_view span, const struct step *step)
{
	span.steps = (struct step_range){ step, step + 1 };
	return call_stacks_take(stacks, &span);
}

static bool follow(struct sink *sink, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct call_stacks *stacks = &((struct printer *)sink)->stacks;

	(void)events;
	if (!span || span->type != SPAN_FLOW)
		return !span || call_stacks_take(stacks, span) || fail_memory(error);
	for (const struct step *step = span->steps.first; step < span->steps.end; step++) {
		if (!step->group && step->kind == AUXFLOW_KIND_INTERRUPT && step->ip) {
			if (!take(stacks, *span,
				  &(struct step){ .to = step->ip, .kind = AUXFLOW_KIND_BEGIN }))
				return fail_memory(error);
			print_stack((struct mover){ stacks, stacks->latest }, span, step->ip);
		}
		if (!take(stacks, *span, step))
			return fail_memory(error);
	}
	return true;
}

int main(int argc, char **argv)
{
	struct auxflow_error error = { .message = "usage: driver-interrupts CAPTURE SYMFS" };
	struct printer printer = { .sink = { .detail = DETAIL_RUNS, .follow = follow } };
	struct auxflow_code *code =
		argc == 3 ? auxflow_code_create((const char **)argv + 2, 1, &error) : NULL;
	struct auxflow_capture *capture = code ? auxflow_open(argv[1], code, &error) : NULL;
	struct auxflow_summary *summary = NULL;

	if (capture && call_stacks_init(&printer.stacks, code,
					(struct call_options){ .no_inline = true }, NULL))
		summary = pass_decode(capture, &(struct auxflow_options){ .jobs = 1 },
				      &printer.sink, &error);
	if (!summary)
		fprintf(stderr, "%s\n", error.message);
	call_stacks_deinit(&printer.stacks);
	auxflow_summary_free(summary);
	auxflow_close(capture);
	auxflow_code_release(code);
	return !summary;
}

/* From steps to frames. Each test spells the frames as "f(" when entered and ")" when left. */
#include "decoder/calls/stacks.h"

#include "tests/unit/program.h"

struct spelling {
	struct call_listener listener; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	char text[256];
};

static bool spell(struct call_listener *listener, const char *name, const char *ending)
{
	char *text = ((struct spelling *)listener)->text;

	stpcpy(stpcpy(text + strlen(text), name), ending);
	return true;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	(void)stack;
	return spell(listener, frame->function->name, frame->origin >= ORIGIN_FOUND ? "?(" : "(");
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	(void)stack, (void)frame;
	return spell(listener, "", fate == FATE_LOST ? "?)" : ")");
}

/* With a gap of @cause before the step @gap_at, if there is one. */
static void assert_frames(struct program *program, size_t gap_at, enum auxflow_cause cause,
			  const char *expected)
{
	struct spelling spelling = { { enter, leave }, .text = "" };
	struct gap gap = { .cause = cause, .tid = THREAD };

	assert_true(call_stacks_init(&spelling.stacks, program->history.store,
				     (struct call_options){ 0 }, &spelling.listener));
	for (size_t i = 0; i < program->steps.count; i++) {
		const struct step *step = &program->steps.items[i];

		if (i == gap_at)
			assert_true(call_stacks_take(
				&spelling.stacks, &(struct span_view){ .type = SPAN_GAP,
								       .context = &program->context,
								       .gap = &gap }));
		assert_true(call_stacks_take(&spelling.stacks,
					     &(struct span_view){ .type = SPAN_FLOW,
								  .context = &program->context,
								  .steps = { step, step + 1 } }));
	}
	assert_true(call_stacks_finish(&spelling.stacks));
	call_stacks_deinit(&spelling.stacks);
	assert_string_equal(spelling.text, expected);
}

static void a_call_is_a_frame_until_it_returns(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	decide(&program->walker, "TTNT");
	assert_frames(program, SIZE_MAX, 0, "main?(loop()?)");
}

static void a_tail_call_returns_to_the_first_caller(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN + 5);
	walker_run_to_branch(&program->walker);
	walker_arrive(&program->walker, TAIL);
	decide(&program->walker, "NT");
	assert_frames(program, SIZE_MAX, 0, "main?(tail()loop()?)");
}

static void a_return_out_of_sight_shows_the_caller(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, LOOP);
	decide(&program->walker, "N");
	walker_run_to_branch(&program->walker);
	walker_arrive(&program->walker, MAIN + 5);
	assert_frames(program, SIZE_MAX, 0, "loop?()main?(?)");
}

static void lost_trace_ends_every_frame(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	decide(&program->walker, "TT");
	assert_frames(program, 2, AUXFLOW_CAUSE_TRUNCATED, "main?(loop(?)?)loop?(?)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		program_test(a_call_is_a_frame_until_it_returns),
		program_test(a_tail_call_returns_to_the_first_caller),
		program_test(a_return_out_of_sight_shows_the_caller),
		program_test(lost_trace_ends_every_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

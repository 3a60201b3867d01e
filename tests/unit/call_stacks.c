/*
 * From steps to frames. Each test spells the frames as "f(" when entered and ")" when left, with a
 * mark for what is special about either.
 */
#include "decoder/calls/stacks.h"

#include "tests/unit/program.h"

struct spelling {
	struct call_listener listener; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	char text[256];
};

/* What happens to the steps on their way. Steps count from 1. */
struct treatment {
	size_t gap_before, last_hidden;
	enum auxflow_cause cause;
	const char *chosen;
};

static bool spell(struct call_listener *listener, const char *name, const char *mark,
		  const char *bracket)
{
	char *text = ((struct spelling *)listener)->text;

	stpcpy(stpcpy(stpcpy(text + strlen(text), name), mark ?: ""), bracket);
	return true;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame)
{
	static const char *const marks[] = {
		[ORIGIN_KERNEL] = "#", [ORIGIN_SIGNAL] = "!", [ORIGIN_FOUND] = "?"
	};

	(void)stack;
	return spell(listener, frame->function->name,
		     frame->is_resumed ? "~"
		     : frame->is_late  ? "<"
				       : marks[frame->origin],
		     "(");
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  struct call_frame *frame, enum frame_fate fate)
{
	static const char *const marks[] = { [FATE_TAIL_CALL] = ">",
					     [FATE_UNWOUND] = "^",
					     [FATE_SUSPENDED] = "~",
					     [FATE_LOST] = "?" };

	(void)stack, (void)frame;
	return spell(listener, "", marks[fate], ")");
}

static bool take_calls(struct call_listener *listener, struct call_stack *stack,
		       const struct plain_call *call, const struct plain_call *end)
{
	for (; call < end; call += call->size) {
		spell(listener, call->function->name, NULL, "(");
		take_calls(listener, stack, call + 1, call + call->size);
		spell(listener, "", call->is_replaced ? ">" : NULL, ")");
	}
	return true;
}

static void assert_frames_by(bool (*take)(struct call_stacks *, const struct span_view *),
			     struct program *program, struct treatment treatment,
			     const char *expected)
{
	struct spelling spelling = { { .enter = enter, .leave = leave, .take_calls = take_calls },
				     .text = "" };
	struct gap gap = { .cause = treatment.cause, .tid = THREAD };

	assert_true(call_stacks_init(&spelling.stacks, program->history.store,
				     (struct call_options){ .chosen = treatment.chosen },
				     &spelling.listener));
	for (size_t i = 0; i < program->steps.count; i++) {
		const struct step *step = &program->steps.items[i];

		if (i + 1 == treatment.gap_before)
			assert_true(take(&spelling.stacks,
					 &(struct span_view){ .type = SPAN_GAP,
							      .context = &program->context,
							      .gap = &gap }));
		assert_true(take(&spelling.stacks,
				 &(struct span_view){ .type = SPAN_FLOW,
						      .is_hidden = i < treatment.last_hidden,
						      .context = &program->context,
						      .steps = { step, step + 1 } }));
	}
	assert_true(call_stacks_finish(&spelling.stacks));
	call_stacks_deinit(&spelling.stacks);
	assert_string_equal(spelling.text, expected);
}

static void assert_frames(struct program *program, struct treatment treatment, const char *expected)
{
	assert_frames_by(call_stacks_take, program, treatment, expected);
	assert_frames_by(call_stacks_skim, program, treatment, expected);
}

#define assert_plain_frames(program, expected) \
	assert_frames(program, (struct treatment){ 0 }, expected)

/* The run at @ip, whose branch goes to @to. */
static void run(struct program *program, uint64_t ip, enum auxflow_kind kind, uint64_t to)
{
	struct graph_writer *writer = &program->walker.worker->writer;
	const struct region *region =
		view_lookup(&program->context.view, program->history.store, ip).region;
	uint32_t node = graph_node_at(writer, place_in(region, ISA_X86_64, (uint32_t)(ip - MAIN)));

	assert_true(vec_push(&program->steps, (struct step){ ip, to, node, (uint8_t)kind, 0 }));
}

static void interrupt(struct program *program, uint64_t ip, uint64_t to)
{
	assert_true(vec_push(&program->steps,
			     (struct step){ ip, to, NO_NODE, AUXFLOW_KIND_INTERRUPT, 0 }));
}

enum {
	CALL_LOOP = MAIN,
	CALL_ANY = MAIN + 5,
	SYSCALL = MAIN + 7,
	SPIN = MAIN + 9,
	RETURN = LOOP + 3,
};

static void a_call_is_a_frame_until_it_returns(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	decide(&program->walker, "TTNT");
	assert_plain_frames(program, "main?(loop()?)");
}

static void a_tail_call_returns_to_the_first_caller(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, CALL_ANY);
	walker_run_to_branch(&program->walker);
	walker_arrive(&program->walker, TAIL);
	decide(&program->walker, "NT");
	assert_plain_frames(program, "main?(tail(>)loop()?)");
	assert_frames(program, (struct treatment){ .chosen = "tail" }, "tail(>)loop()");
}

static void a_return_out_of_sight_shows_the_caller(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, LOOP);
	decide(&program->walker, "N");
	walker_run_to_branch(&program->walker);
	walker_arrive(&program->walker, CALL_ANY);
	assert_plain_frames(program, "loop?()main?(?)");
}

static void lost_trace_ends_every_frame(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	decide(&program->walker, "TT");
	assert_frames(program,
		      (struct treatment){ .gap_before = 3, .cause = AUXFLOW_CAUSE_TRUNCATED },
		      "main?(loop(?)?)loop?(?)");
}

static void hidden_flow_leaves_its_frames(void **state)
{
	struct program *program = *state;

	run(program, CALL_LOOP, AUXFLOW_KIND_CALL, LOOP);
	run(program, LOOP, AUXFLOW_KIND_NONE, RETURN);
	run(program, RETURN, AUXFLOW_KIND_RETURN, CALL_ANY);
	assert_frames(program, (struct treatment){ .last_hidden = 2 }, "main<(loop<()?)");
}

static void a_return_to_an_outer_frame_unwinds(void **state)
{
	struct program *program = *state;

	run(program, CALL_LOOP, AUXFLOW_KIND_CALL, LOOP);
	run(program, LOOP, AUXFLOW_KIND_NONE, RETURN);
	run(program, RETURN, AUXFLOW_KIND_RETURN, SPIN);
	assert_plain_frames(program, "main?(loop(^)?)");
}

static void a_signal_can_make_a_thread_call_a_function(void **state)
{
	struct program *program = *state;

	run(program, SYSCALL, AUXFLOW_KIND_SYSCALL, 0);
	run(program, LOOP, AUXFLOW_KIND_NONE, RETURN);
	run(program, RETURN, AUXFLOW_KIND_RETURN, SPIN);
	assert_plain_frames(program, "main?(loop!()?)");
}

static void interrupts_nest(void **state)
{
	struct program *program = *state;

	interrupt(program, SPIN, TAIL);
	interrupt(program, TAIL, LOOP);
	run(program, LOOP, AUXFLOW_KIND_SYSRET, TAIL);
	run(program, TAIL, AUXFLOW_KIND_SYSRET, SPIN);
	assert_plain_frames(program, "main?(tail#(loop#())?)");
}

static void the_kernel_s_outer_frames_outlast_a_pause_in_tracing(void **state)
{
	struct program *program = *state;

	interrupt(program, LOOP + 1, TAIL);
	interrupt(program, TAIL, 0);
	run(program, SPIN, AUXFLOW_KIND_SYSRET, LOOP + 1);
	assert_plain_frames(program, "loop?(tail#(main?())?)");
}

static void a_stack_that_is_resumed_gets_its_callers_back(void **state)
{
	struct program *program = *state;

	run(program, CALL_LOOP, AUXFLOW_KIND_CALL, LOOP);
	run(program, LOOP, AUXFLOW_KIND_NONE, RETURN);
	run(program, RETURN, AUXFLOW_KIND_RETURN, TAIL + 1);
	run(program, TAIL + 1, AUXFLOW_KIND_RETURN, CALL_ANY);
	assert_plain_frames(program, "main?(loop(~)~)tail?(~)main~(loop~()?)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		program_test(a_call_is_a_frame_until_it_returns),
		program_test(a_tail_call_returns_to_the_first_caller),
		program_test(a_return_out_of_sight_shows_the_caller),
		program_test(lost_trace_ends_every_frame),
		program_test(hidden_flow_leaves_its_frames),
		program_test(a_return_to_an_outer_frame_unwinds),
		program_test(a_signal_can_make_a_thread_call_a_function),
		program_test(interrupts_nest),
		program_test(the_kernel_s_outer_frames_outlast_a_pause_in_tracing),
		program_test(a_stack_that_is_resumed_gets_its_callers_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* From decisions and addresses to steps. */
#include "tests/unit/program.h"

static void assert_step(const struct program *program, size_t index, uint64_t ip,
			enum auxflow_kind kind, uint64_t to)
{
	assert_in_range(index, 0, program->steps.count - 1);
	assert_int_equal(program->steps.items[index].ip, ip);
	assert_int_equal(program->steps.items[index].kind, kind);
	assert_int_equal(program->steps.items[index].to, to);
}

static void decisions_take_branches_and_returns(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	assert_int_equal(decide(&program->walker, "TNT"), WALK_OK);
	assert_int_equal(program->steps.count, 4);
	assert_step(program, 0, MAIN, AUXFLOW_KIND_CALL, LOOP);
	assert_step(program, 1, LOOP, AUXFLOW_KIND_CONDITIONAL, LOOP);
	assert_step(program, 2, LOOP, AUXFLOW_KIND_NONE, LOOP + 3);
	assert_step(program, 3, LOOP + 3, AUXFLOW_KIND_RETURN, MAIN + 5);
	assert_int_equal(program->walker.cursor.instructions, 6);
}

static void a_return_finds_its_call_in_an_earlier_group(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN);
	assert_int_equal(decide(&program->walker, "TTTTTTTTTTTTTTTTTTTTNT"), WALK_OK);
	assert_int_equal(walker_address(&program->walker), MAIN + 5);
	assert_int_equal(program->walker.cursor.instructions, 1 + 21 * 2 + 1);
}

static void an_indirect_branch_waits_for_its_target(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, MAIN + 5);
	assert_int_equal(decide(&program->walker, "N"), WALK_NEEDS_TARGET);
	assert_int_equal(program->steps.count, 0);
	assert_int_equal(walker_run_to_branch(&program->walker), WALK_OK);
	walker_arrive(&program->walker, LOOP);
	assert_step(program, 0, MAIN + 5, AUXFLOW_KIND_CALL, LOOP);
	assert_int_equal(decide(&program->walker, "T"), WALK_OK);
	assert_int_equal(walker_address(&program->walker), MAIN + 7);
}

static void running_until_an_address_cuts_a_node(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, TAIL);
	assert_int_equal(walker_run_until(&program->walker, LOOP + 1, AUXFLOW_KIND_NONE), WALK_OK);
	assert_step(program, 1, LOOP, AUXFLOW_KIND_NONE, LOOP + 1);
	assert_int_equal(program->walker.cursor.instructions, 3);
}

static void an_address_off_the_way_proves_nothing(void **state)
{
	struct program *program = *state;

	walker_arrive(&program->walker, TAIL);
	assert_int_equal(walker_run_until(&program->walker, MAIN, AUXFLOW_KIND_NONE),
			 WALK_CONTRADICTION);
	assert_int_equal(program->steps.count, 0);
}

static void each_dead_end_has_its_result(void **state)
{
	struct walker *walker = &((struct program *)*state)->walker;
	static const struct {
		uint64_t start;
		const char *decisions;
		enum walk_result result;
	} cases[] = {
		{ LOOP, "NT", WALK_EMPTY_STACK },
		{ MAIN, "NN", WALK_CONTRADICTION },    /* a return that is not taken */
		{ MAIN + 9, "T", WALK_CONTRADICTION }, /* a loop that needs no trace */
		{ 0x9000, "T", WALK_UNREADABLE },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		walker_leave(walker);
		walker_forget_calls(walker);
		walker_arrive(walker, cases[i].start);
		assert_int_equal(decide(walker, cases[i].decisions), cases[i].result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		program_test(decisions_take_branches_and_returns),
		program_test(a_return_finds_its_call_in_an_earlier_group),
		program_test(an_indirect_branch_waits_for_its_target),
		program_test(running_until_an_address_cuts_a_node),
		program_test(an_address_off_the_way_proves_nothing),
		program_test(each_dead_end_has_its_result),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

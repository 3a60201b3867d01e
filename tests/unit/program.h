/* A small x86-64 program with symbols, mapped into one process, and a walker on it. */
#pragma once

#include "decoder/code/symbols/listed_symbols.h"
#include "decoder/walk/walker.h"

#include "decoder/flow/batch.h"
#include "tests/unit/unit.h"

enum {
	THREAD = 7,
	MAIN = 0x1000,
	LOOP = 0x1010,
	TAIL = 0x1020,
};

/* clang-format off */
static const uint8_t PROGRAM[0x30] = {
	[0x00] = 0xe8, 0x0b, 0, 0, 0, /* main: call loop */
	[0x05] = 0xff, 0xd0,          /*       call *%rax */
	[0x07] = 0x0f, 0x05,          /*       syscall */
	[0x09] = 0xeb, 0xfe,          /*       jmp . */
	[0x10] = 0x90,                /* loop: nop */
	[0x11] = 0x75, 0xfd,          /*       jne loop */
	[0x13] = 0xc3,                /*       ret */
	[0x20] = 0x90,                /* tail: nop */
	[0x21] = 0xeb, 0xed,          /*       jmp loop */
};
/* clang-format on */

struct program {
	struct capture capture;
	struct history history;
	struct context context;
	struct walker walker;
	step_list steps;
};

static inline int load_program(void **state)
{
	struct program *program = *state = calloc(1, sizeof *program);
	struct auxflow_code *store = store_create();
	struct image *image = store_adopt(store, image_copy(PROGRAM, sizeof PROGRAM));
	struct sideband map = { .type = SIDEBAND_MAP,
				.pid = THREAD,
				.tid = THREAD,
				.cpu = AUXFLOW_UNKNOWN,
				.map = { .start = MAIN, .size = sizeof PROGRAM } };

	image->symbols = symbols_empty();
	assert_true(vec_push(&image->segments,
			     (struct load_segment){ 0, sizeof PROGRAM, MAIN, true }) &&
		    symbols_add(image->symbols, MAIN, 16, "main") &&
		    symbols_add(image->symbols, LOOP, 16, "loop") &&
		    symbols_add(image->symbols, TAIL, 16, "tail"));
	assert_true(
		vec_push(&program->capture.code_files, (struct code_file){ .name = "program" }) &&
		vec_push(&program->capture.sideband, map) &&
		history_init(&program->history, &program->capture, store));
	store_release(store);
	program->history.dsos->image = image;
	program->history.dsos->searched = true;
	program->context = (struct context){ 0, THREAD, THREAD, "",
					     view_of(&program->history, THREAD, 0, 0, 0) };
	program->walker = (struct walker){ .worker = worker_create(store, true, USE_PATHS),
					   .mode = WALK_RECORD,
					   .recording = { &program->steps, true } };
	walker_set_view(&program->walker, &program->context.view);
	walker_use_return_stack(&program->walker, true);
	return 0;
}

static inline int unload_program(void **state)
{
	struct program *program = *state;

	worker_destroy(program->walker.worker);
	vec_free(&program->steps);
	history_deinit(&program->history);
	capture_deinit(&program->capture);
	free(program);
	return 0;
}

#define program_test(test) cmocka_unit_test_setup_teardown(test, load_program, unload_program)

/* Decisions as text, oldest first: "TN" is taken, then not taken. */
static inline enum walk_result decide(struct walker *walker, const char *decisions)
{
	for (; *decisions; decisions++)
		walker_add_bits(walker, *decisions == 'T', 1);
	return walker_flush(walker);
}

/* What perf script's --itrace and -F ask for. */
#pragma once

#include "decoder/base/error.h"

enum script_field {
	SHOW_COMM = 1 << 0,
	SHOW_TID = 1 << 1,
	SHOW_PID = 1 << 2,
	SHOW_TIME = 1 << 3,
	SHOW_CPU = 1 << 4,
	SHOW_EVENT = 1 << 5,
	SHOW_IP = 1 << 6,
	SHOW_SYM = 1 << 7,
	SHOW_DSO = 1 << 8,
	SHOW_ADDR = 1 << 9,
	SHOW_SYMOFF = 1 << 10,
	SHOW_SRCLINE = 1 << 11,
	SHOW_PERIOD = 1 << 12,
	SHOW_FLAGS = 1 << 13,
	SHOW_BRSTACK = 1 << 14,
	SHOW_BRSTACKSYM = 1 << 15,
	SHOW_BRSTACKOFF = 1 << 16,
	SHOW_CALLINDENT = 1 << 17,
	SHOW_INSN = 1 << 18,
	SHOW_INSNLEN = 1 << 19,
	SHOW_SYNTH = 1 << 20,
	SHOW_IPC = 1 << 21,
};

/* perf keeps a set of fields for each type of event. */
enum event_type {
	TYPE_HARDWARE, /* branches, instructions and ordinary samples */
	TYPE_SYNTH,    /* psb and cbr */
	TYPE_COUNT
};

enum period_unit {
	PERIOD_INSTRUCTIONS,
	PERIOD_TICKS,
	PERIOD_NANOSECONDS
};

enum {
	MAX_HISTORY = 1024 /* entries of a call chain or of the last branches */
};

struct itrace {
	bool instructions, branches;
	bool calls, returns; /* if either is set, other branches are left out */
	bool transactions, ptwrites, other_events, power, errors;
	bool hides_overflows, hides_losses;
	enum period_unit unit;
	uint64_t period; /* 0 is every instruction */
	uint64_t skip;
	unsigned chain_size, last_branches; /* 0 if not asked for */
};

struct script_request {
	struct auxflow_script options;
	struct itrace itrace;
	uint32_t fields[TYPE_COUNT];
	uint32_t named[TYPE_COUNT]; /* those that the user added or removed */
};

bool parse_itrace(struct itrace *itrace, const char *text, struct auxflow_error *error);
bool parse_request(struct script_request *request, const struct auxflow_script *options,
		   struct auxflow_error *error);

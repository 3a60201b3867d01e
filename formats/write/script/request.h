/* What perf script's --itrace and -F ask for. */
#pragma once

#include "decoder/capture/capture.h"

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
	SHOW_WEIGHT = 1 << 22,
	SHOW_DISASM = 1 << 23,
	SHOW_SRCCODE = 1 << 24,
	SHOW_DATA_SRC = 1 << 25,
	SHOW_PHYS_ADDR = 1 << 26,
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

/* The letters that only SPE has events for, in the order of their bits. */
#define SPE_LETTERS "fmtaM"
enum spe_letter {
	SPE_FIRST_LEVEL = 1 << 0,
	SPE_LAST_LEVEL = 1 << 1,
	SPE_TLB = 1 << 2,
	SPE_REMOTE = 1 << 3,
	SPE_MEMORY = 1 << 4,
};

struct itrace {
	bool instructions, branches;
	bool cycles, only_cycles; /* they come where `instructions` do, which is then set too */
	bool calls, returns;      /* if either is set, other branches are left out */
	bool transactions, ptwrites, other_events, event_trace, power, errors;
	bool hides_overflows, hides_losses;
	unsigned spe_letters;
	enum period_unit unit;
	uint64_t period; /* 0 is every instruction */
	uint64_t skip;
	unsigned chain_size, last_branches;               /* 0 if not asked for */
	unsigned sample_chain_size, sample_last_branches; /* the same, for ordinary samples */
};

enum {
	MAX_TIME_RANGES = 64
};

struct percent_range {
	double start, end;
};

struct script_request {
	struct auxflow_script options;
	struct itrace itrace;
	uint32_t fields[TYPE_COUNT];
	uint32_t named[TYPE_COUNT]; /* those that the user added or removed */
	struct percent_range ranges[MAX_TIME_RANGES];
	size_t range_count;
};

bool parse_itrace(struct itrace *itrace, const char *text, struct auxflow_error *error);
/* Not every kind of trace has every letter. */
bool check_itrace(const struct itrace *itrace, enum trace_pmu pmu, struct auxflow_error *error);
bool parse_request(struct script_request *request, const struct auxflow_script *options,
		   struct auxflow_error *error);

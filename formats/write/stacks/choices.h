/*
 * The flow of a function's calls, as the choices that they make: the way of each branch, and what
 * they call. Those hold no address, and leave out signals, the kernel and the code of runtime.h.
 * So two runs that do the same make the same choices.
 */
#pragma once

#include "formats/write/stacks/runs.h"
#include "formats/write/stacks/source_frames.h"
#include "formats/write/stacks/stack_sink.h"

enum {
	CHUNK_CHOICES = 1 << 14 /* only a digest is kept of so many, until they are asked for */
};

enum choice_kind {
	CHOICE_NOT_TAKEN,
	CHOICE_TAKEN,
	CHOICE_JUMP, /* an indirect one, within the function */
	CHOICE_CALL,
	CHOICE_RETURN,
	CHOICE_START, /* the first of each call */
	CHOICE_EXIT,  /* the thread ends */
};

struct choice {
	uint64_t meaning; /* equal for the same choice in any run */
	enum choice_kind kind;
	bool is_new; /* no earlier call got to this branch */
	uint64_t address, to;
	const struct function *callee;
	struct view view;
	uint64_t number, time; /* of the innermost call of the function, and of the choice */
};

/* A call with all that it calls, even if that is the same function. */
struct chosen_call {
	uint64_t digest, choices;
	uint64_t number;
	int32_t tid;
	uint32_t waits_under; /* how many of its frames lead to the runtime in which it waits; or 0
			       */
	bool is_whole;        /* else only its first `choices` are known */
	bool has_gap;
};

struct chunk_request {
	size_t call; /* its index */
	uint64_t chunk;
};

struct function_facts {
	const struct function *function; /* NULL until it runs */
	uint64_t instructions, meaning;
	uint8_t layer; /* enum layer */
	bool grows_stack;
};

struct choices {
	struct stack_sink sink;
	struct export export;
	struct run_reader reader;
	VEC(struct chosen_call) calls; /* as they began */
	uint64_t numbered;
	uint64_t left_out;     /* calls that follow a gap, or whose start is not shown */
	bool has_mixed_calls;  /* they waited with stacks that cannot be told apart */
	bool may_lack_calls;   /* trace is lost, or ends before its threads do */
	VEC(uint64_t) digests; /* of calls after each whole chunk */
	struct pair_index digest_index;
	VEC(struct function_facts) functions; /* by index */
	VEC(uint32_t)
	first_calls; /* with a request: by node, the index plus 1 of the first to run it */
	VEC(uint64_t) targets;
	struct pair_index target_index;
	VEC(struct inlined_root) roots;
	struct pair_index root_index;
	struct string_pool paths;
	source_frame_list frames;

	const struct chunk_request *request; /* or NULL */
	VEC(struct choice) chunk;
	bool has_chunk, out_of_memory;
};

/* Digest every call of the export's function. Deinit either way. */
struct auxflow_summary *digest_choices(struct choices *choices, const struct export *export,
				       struct auxflow_error *error);
/* Follow the flow again, up to the end of one `chunk`. */
bool list_choices(struct choices *choices, const struct export *export,
		  const struct chunk_request *request, struct auxflow_error *error);
void choices_deinit(struct choices *choices);

/* The digest of a call up to the end of a chunk that it has in whole. */
uint64_t chunk_digest(const struct choices *choices, struct chunk_request chunk);

/* The length of @name without the suffix of a stub or of a compiler's clone, whose number can
 * change. */
size_t lasting_name_length(const char *name);

/* How far into its function an address is. */
struct function_place {
	uint64_t offset;
	int lines; /* from the line of its first instruction */
	bool has_lines;
};

struct function_place place_in_function(struct choices *choices, const struct view *view,
					uint64_t address);

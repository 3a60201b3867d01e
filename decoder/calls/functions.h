/* Which function an address is in, and which calls were inlined there. */
#pragma once

#include "decoder/code/dwarf/source_lines.h"
#include "decoder/history/view.h"

enum function_role {
	ROLE_PLAIN,
	ROLE_PART,  /* split off the function that jumps to it */
	ROLE_STUB,  /* of a PLT */
	ROLE_THUNK, /* stands for one branch, as a retpoline does */
	ROLE_INLINED,
	ROLE_UNKNOWN, /* all the code of a file that has neither symbols nor unwind data */
};

/* The same in every process that maps its file. */
struct function {
	const char *name;            /* not escaped */
	const char *short_name;      /* for people */
	const char *linkage_name;    /* as the file has it, or NULL */
	const struct dso *dso;       /* NULL where nothing is mapped */
	const struct symbol *symbol; /* or NULL */
	uint64_t family; /* the same for all parts of one function, as far as is known */
	uint32_t index;  /* counts the functions, from 0 */
	enum function_role role;
	bool is_chosen; /* it has the name that the user gave */
	bool is_folded; /* its instructions count as those of the branch that it serves */
	bool in_kernel, has_dwarf;
	bool saves_context, loads_context; /* as setjmp and longjmp do */
	bool resumes_unwinding;
	bool starts_process;
	bool may_switch_stacks;
	char made_name[];
};

/* The family of the kernel's function that switches threads. */
#define SCHEDULER_FAMILY UINT64_C(1)

struct inlined_call {
	const struct inlined_call *caller; /* or NULL */
	const struct function *function;
	struct source_line site;
	const char *call_site; /* that as FILE:LINE, or NULL */
	uint32_t depth;        /* 1 without a caller */
	bool is_inside_chosen; /* by its own name, or a caller's */
};

/* Whose code an instruction is. */
struct site {
	const struct function *code;
	const struct inlined_call *inlined; /* the innermost, or NULL */
};

/* A site in one address space. */
struct found_site {
	struct site site;
	uint32_t size; /* for how many more bytes it is the same; at least 1 */
	bool is_entry; /* of a function with a symbol */
};

/* What to know and to show of the calls. */
struct call_options {
	const char *chosen; /* only this function and its callees; or NULL */
	bool no_inline;
	bool folds_stubs;
};

static inline struct call_options call_options_of(const struct auxflow_options *options,
						  bool folds_stubs)
{
	return (struct call_options){ options->function, options->no_inline, folds_stubs };
}

/* A point in the code, for people. */
struct code_name {
	char *text;
	bool is_source; /* FILE:LINE, and not a function and offset */
};

enum {
	KEPT_SITES = 1 << 14
};

struct kept_site {
	uint64_t address, view_key;
	uint32_t addresses; /* for how many it answers */
	struct found_site found;
};

struct function_finder {
	struct auxflow_code *store;
	struct call_options options;
	bool saw_chosen, out_of_memory;
	VEC(struct function *) functions;
	VEC(struct inlined_call *) inlined_calls;
	VEC(struct code_name) names;
	struct index_map function_index, inlined_index, name_index;
	struct kept_site *kept;
	const struct kept_site *latest;
};

bool function_finder_init(struct function_finder *finder, struct auxflow_code *store,
			  struct call_options options);
void function_finder_deinit(struct function_finder *finder);

ALWAYS_INLINE bool kept_site_holds(const struct kept_site *kept, const struct view *view,
				   uint64_t address)
{
	return address - kept->address < kept->addresses && kept->view_key == view->shared_key;
}

const struct kept_site *find_kept_site(struct function_finder *finder, const struct view *view,
				       uint64_t address);

/* This and the next two always answer. If they lack memory, they set `out_of_memory`. */
ALWAYS_INLINE struct found_site find_site(struct function_finder *finder, const struct view *view,
					  uint64_t address)
{
	const struct kept_site *kept = likely(kept_site_holds(finder->latest, view, address))
					       ? finder->latest
					       : find_kept_site(finder, view, address);
	uint32_t offset = (uint32_t)(address - kept->address);

	return (struct found_site){ kept->found.site, kept->found.size - offset,
				    kept->found.is_entry && !offset };
}

/* A function that is known only by the @address at which the flow enters it. */
const struct function *find_unknown_function(struct function_finder *finder,
					     const struct view *view, uint64_t address);
struct code_name find_code_name(struct function_finder *finder, const struct view *view,
				uint64_t address);

/* The flow shows that @part, which has no name to tell, belongs to @whole. */
void function_join_family(struct function_finder *finder, const struct function *part,
			  const struct function *whole);

/* The file to name a location by, or NULL where its offset in that would tell nothing. */
const char *location_file(const struct location *location);

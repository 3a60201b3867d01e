/* Coverage as lcov's tracefile has it. */
#pragma once

#include "formats/base/text_out.h"

/* In the order of the file. */
enum coverage_type {
	COVERS_FUNCTION,
	COVERS_BRANCH,
	COVERS_LINE,
	COVERAGE_TYPES
};

/* Its strings are of one pool, and are written as they are. */
struct coverage_entry {
	const char *path;
	const char *name; /* of a function */
	uint64_t line, block, branch, count;
	enum coverage_type type;
	bool was_reached; /* of a branch: it ran, whichever way it went */
};

typedef VEC(struct coverage_entry) tracefile;

/* Sort the entries, and add up those for the same thing. */
void tracefile_settle(tracefile *entries);
/* They must be in the order of path and type. */
void tracefile_print(const tracefile *entries, struct text_out *text);

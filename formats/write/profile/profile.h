/* A compiler profile: straight ranges and taken branches, and its three spellings. */
#pragma once

#include "formats/base/text_out.h"

/* The other end of a branch into or out of the binary. Only BOLT has these. */
#define OUTSIDE UINT64_MAX

struct profile_entry {
	uint64_t from, to; /* of a range: its first and last instruction */
	uint64_t count;
	uint64_t mispredictions; /* of a branch, where they are known; only BOLT takes them */
};

typedef VEC(struct profile_entry) entry_list;

#define BUILD_ID_NOTE "// build_id: 0x"
#define BASE_NOTE "// base: "
#define FILE_BASE "file"
#define LOAD_BASE "load"

struct profile {
	enum auxflow_format format;
	entry_list ranges, branches;
	char build_id[41]; /* in hex, or empty if it is not known */
	char base[8];      /* AutoFDO: FILE_BASE or LOAD_BASE; or empty */
};

/* Sums stop at what the readers take. */
static inline uint64_t add_counts(uint64_t sum, uint64_t more)
{
	return sum + MIN(more, INT64_MAX - sum);
}

/* It is left out if the format has no place for an end that is OUTSIDE. */
bool profile_add_branch(struct profile *profile, struct profile_entry branch);

/* Sort the entries, and add up equal ones. */
bool profile_settle(struct profile *profile);
void profile_print(const struct profile *profile, struct text_out *text);
void profile_deinit(struct profile *profile);

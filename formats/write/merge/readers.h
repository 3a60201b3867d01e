/* Each of these adds a whole file to a sum. False if a line is wrong, or when out of memory. */
#pragma once

#include "decoder/base/string_pool.h"
#include "formats/write/merge/line_reader.h"
#include "formats/write/profile/profile.h"
#include "formats/write/profile/tracefile.h"

/* Of a file that begins with @line, which may be NULL. llvm-profgen begins like AutoFDO. */
enum auxflow_format format_of_line(const char *line);

/* What a compiler profile says of itself. */
struct profile_notes {
	struct profile own; /* without entries */
	bool mixes_builds;
};

bool read_bolt(struct line_reader *lines, struct profile *sum, struct profile_notes *notes);
/* AutoFDO and llvm-profgen. */
bool read_counted(struct line_reader *lines, struct profile *sum, struct profile_notes *notes);

/* Whether @own agrees with what is @known, which learns it. Empty is unknown. */
bool note_agrees(char *known, const char *own, size_t size);

bool read_tracefile(struct line_reader *lines, tracefile *sum, struct string_pool *names);

struct folded_sum {
	VEC(struct folded_stack {
		const char *frames;
		uint64_t weight;
	})
	stacks;
	struct index_map index;
};

bool read_folded(struct line_reader *lines, struct folded_sum *sum, struct string_pool *names);
/* No more can be read afterwards. */
void print_folded(struct folded_sum *sum, struct text_out *text);

/* Reads a text file piece by piece. Each take_*() gives false if something else comes next. */
#pragma once

#include "decoder/base/vec.h"

#include <stdint.h>
#include <stdio.h>

struct line_reader {
	FILE *file;
	VEC(char) line;
	const char *at; /* in the line; NULL past the last one */
	size_t line_number;
	bool out_of_memory;
};

/* To the next line that is not blank. Whatever an editor left at its end becomes one newline. */
void advance(struct line_reader *reader);

bool take(struct line_reader *reader, const char *text);
bool take_line_end(struct line_reader *reader);
/* A decimal one is at most INT64_MAX. */
bool take_number(struct line_reader *reader, int base, uint64_t *number);

/* The rest of the line, without its newline; NULL if it is empty, cut, or has control bytes. */
char *take_rest(struct line_reader *reader);

static inline bool reader_check(struct line_reader *reader, bool allocated)
{
	reader->out_of_memory |= !allocated;
	return allocated;
}

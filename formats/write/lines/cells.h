/* The text of one column of one line. Nothing here runs for each line: callers keep the result. */
#pragma once

#include "decoder/flow/sink.h"
#include "formats/write/lines/columns.h"

enum {
	LONGEST_NAME = 4096, /* longer ones are cut */
	LONGEST_COMM = 64,
	LONGEST_WORDS = LONGEST_NAME + 512,
	LONGEST_CELL = 6 * LONGEST_WORDS + 64,
};

/* What a line is about. */
struct row {
	uint64_t time;
	const struct context *context;
	uint64_t ip, to;
	bool has_ip, has_to;
	enum auxflow_kind kind;
	const uint8_t *bytes; /* of the instruction, or NULL */
	uint8_t size, before; /* see put_assembly() */
	enum isa isa;
	struct {
		const char *function; /* NULL unless the row is of a call tree */
		size_t depth;
		uint64_t instructions, duration;
		bool has_duration, is_leaf;
		const char *site;    /* or NULL */
		uint64_t id, parent; /* or 0 */
	} call;
	const char *detail; /* or NULL */
};

/* With what comes before it. @out needs LONGEST_CELL bytes. Returns the end. */
char *put_cell(char *out, const struct line_format *format, const struct column *column,
	       const struct row *row, struct auxflow_code *store);

/* Such as "main+0x1c" or "libc.so.6+0x15592c", not escaped. @out needs LONGEST_NAME + 32 bytes. */
char *put_location(char *out, const struct view *view, struct auxflow_code *store,
		   uint64_t address);

/* What a line of flow consists of. Every syntax and both layouts are just lists of columns. */
#pragma once

#include "decoder/base/error.h"

enum field {
	/* These change from span to span. */
	FIELD_TIME,
	FIELD_CPU,
	FIELD_PID,
	FIELD_TID,
	FIELD_COMM,
	/* These depend on the code alone, so their text is made once and kept. */
	FIELD_IP,
	FIELD_TO,
	FIELD_KIND,
	FIELD_SYM,
	FIELD_TO_SYM,
	FIELD_DSO,
	FIELD_SRC,
	FIELD_BYTES,
	FIELD_ASM,
	FIELD_FUNCTION,
	FIELD_OFFSET,
	FIELD_TO_FUNCTION,
	FIELD_TO_OFFSET,
	FIELD_FILE,
	FIELD_LINE,
	/* Only a call tree has these. */
	FIELD_DEPTH,
	FIELD_INSTRUCTIONS,
	FIELD_DURATION,
	FIELD_DETAIL, /* a remark on a call; in CSV also what a row that is no flow says */
	FIELD_CALL_SITE,
	FIELD_ID,
	FIELD_PARENT,
	FIELD_TREE, /* for people: the indented name */
	FIELD_COUNT
};

static inline bool field_is_of_code(enum field field)
{
	return field >= FIELD_IP;
}

struct column {
	enum field field;
	char before[24]; /* such as a comma and a JSON key */
	int width;       /* the least; negative to align left */
};

struct line_format {
	enum auxflow_syntax syntax;
	enum auxflow_show show;
	bool time_in_ticks;
	bool for_people;
	struct column columns[FIELD_COUNT];
	unsigned column_count;
	const char *ending;
};

/* The layout for people leaves out a time or CPU that the capture does not have. */
struct known_fields {
	bool time, cpu;
	bool time_in_ticks;
};

bool line_format_init(struct line_format *format, const struct auxflow_output *output,
		      struct known_fields known, struct auxflow_error *error);

enum {
	LONGEST_HEADING = 512
};

/* Returns the end. Most formats have none. */
char *put_heading(char *out, const struct line_format *format);

/*
 * The text of a call tree's lines. A line is made of pieces: adjacent columns that are all about
 * the time and thread, about the call's length, or about its place. Pieces are made once.
 */
#pragma once

#include "formats/write/lines/line_writer.h"

struct call_line {
	uint64_t time, ip, instructions, duration;
	const char *function, *detail, *call_site;
	uint64_t id, parent; /* or 0 */
	uint32_t depth;
	bool leaves, has_duration, is_leaf;
};

struct call_lines {
	size_t count;
	struct call_line lines[];
};

/* Each thread that renders has its own. */
struct call_writer {
	const struct line_format *format;
	struct auxflow_code *store;
	struct line_writer *lines; /* for the pieces about time and thread */
	const struct context *context;
	const struct prefixes *prefixes; /* at `time`, or NULL */
	uint64_t time;
	struct piece {
		uint8_t first, end; /* columns */
		uint8_t subject;
	} pieces[FIELD_COUNT + 1];
	unsigned piece_count;
	bool shows_code; /* some column depends on the address */
	struct kept_piece *kept;
	byte_buffer text;
};

/* Deinit either way. */
bool call_writer_init(struct call_writer *writer, const struct line_format *format,
		      struct auxflow_code *store, struct line_writer *lines);
void call_writer_deinit(struct call_writer *writer);

/* For the lines that follow. It must last until they are written. */
static inline void call_writer_set_context(struct call_writer *writer,
					   const struct context *context)
{
	writer->context = context;
	writer->prefixes = NULL;
}

bool write_call_lines(struct call_writer *writer, const struct call_lines *lines, byte_buffer *out);

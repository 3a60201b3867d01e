/*
 * Times from the first or the last line, and source text that is shown only when it changes, depend
 * on the lines before. So that lines can still be made in any order and kept, they have marks in
 * those places, which are replaced as they are written out. No name holds such a byte unescaped.
 */
#pragma once

#include "decoder/code/dwarf/source_lines.h"
#include "formats/write/script/style.h"

enum script_mark {
	TIME_MARK = 1, /* then seconds with nine decimals */
	THREAD_MARK,   /* then an int32_t */
	SOURCE_MARK,   /* then a struct source_line */
};

static inline char *put_mark(char *out, enum script_mark mark, const void *data, size_t size)
{
	*out = (char)mark;
	return mempcpy(out + 1, data, size);
}

struct source_text {
	const struct image *file;  /* or NULL */
	VEC(uint64_t) line_starts; /* and last its size */
};

/* All zero but for the style is a new one. */
struct rewriter {
	const struct script_style *style;
	byte_buffer text;
	uint64_t base_time;
	int32_t tid;
	VEC(struct source_line) shown; /* last, for each thread */
	struct index_map thread_index;
	VEC(struct source_text) sources;
	struct index_map source_index;
};

/* Replace `text` by what becomes of the whole @lines. */
bool rewrite(struct rewriter *rewriter, const byte_buffer *lines);
void rewriter_deinit(struct rewriter *rewriter);

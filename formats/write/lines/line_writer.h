/* Writes the lines of the flow in any layout, by copying: a prefix, then what the cache has. */
#pragma once

#include "formats/write/lines/line_cache.h"

enum {
	KEPT_PREFIXES = 64
};

struct line_writer {
	struct line_cache cache;
	/* Merged streams take turns line by line, so each thread and CPU keeps its own. */
	struct prefixes prefixes[KEPT_PREFIXES];
};

/* @writer starts as all zero. */
static inline bool line_writer_init(struct line_writer *writer, struct line_store *store,
				    struct line_layout *layout, struct auxflow_code *code)
{
	return line_cache_init(&writer->cache, store, layout, &code->graph);
}

static inline void line_writer_deinit(struct line_writer *writer)
{
	line_cache_deinit(&writer->cache);
}

/* Append the lines of a span of flow. */
bool write_lines(struct line_writer *writer, const struct span_view *span, byte_buffer *out);

/* For lines that cannot be kept. Valid until the next call to @writer. */
const struct prefixes *line_prefixes(struct line_writer *writer, const struct span_view *span);

/*
 * The text of each step and path, made once. A line alternates between parts that change with time
 * and thread, and parts that depend on the code alone. Those of the second kind are kept here.
 */
#pragma once

#include "decoder/flow/step_hash.h"
#include "formats/text/line_layout.h"

struct line_cache {
	struct line_layout *layout;
	struct graph *graph;
	uint32_t *slots; /* offsets in `texts`, or 0 */
	unsigned slot_shift;
	size_t count, line_count;
	size_t usual_part_size; /* the mean for a line */
	byte_buffer texts;
	VEC(uint32_t) chosen; /* offsets in `parts` */
	byte_buffer parts;    /* each has a 32-bit length; those of a line follow each other */
};

/* False when out of memory; deinit either way. */
bool line_cache_init(struct line_cache *cache, struct line_layout *layout, struct graph *graph);
void line_cache_deinit(struct line_cache *cache);

/*
 * Put the lines of @steps in `chosen`. @size becomes at least that of all their parts. False when
 * out of memory.
 */
bool line_cache_choose(struct line_cache *cache, struct step_range steps,
		       const struct context *context, size_t *size);

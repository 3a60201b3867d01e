/*
 * The text of each step and path, made once. A line alternates between parts that change with time
 * and thread, and parts that depend on the code alone. Those of the second kind are kept here.
 */
#pragma once

#include "formats/write/lines/line_layout.h"
#include "formats/write/lines/line_store.h"

struct line_cache {
	struct line_layout *layout;
	struct graph *graph;
	struct line_access access;
	size_t made_lines, made_bytes;
	size_t usual_part_size; /* the mean for a line */
	/* Offsets on the arena. A part has a 32-bit length; those of a line follow each
	 * other. */
	VEC(uint32_t) chosen;
	char *draft;
};

/* @cache starts as all zero. */
bool line_cache_init(struct line_cache *cache, struct line_store *store, struct line_layout *layout,
		     struct graph *graph);
void line_cache_deinit(struct line_cache *cache);

/* Put the lines of @steps in `chosen`. @size becomes at least that of all their parts. */
bool line_cache_choose(struct line_cache *cache, struct step_range steps,
		       const struct context *context, size_t *size);

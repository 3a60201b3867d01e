/*
 * The text of each step, made once. A line alternates between parts that change with time and
 * thread and parts that depend on the code alone. Those of the second kind are kept here.
 */
#pragma once

#include "formats/text/cells.h"

/* Copies go in strides of this size, and may read and write that far past their end. */
enum {
	COPY_STRIDE = 32
};

struct step_text {
	uint64_t ip, to, view_key;
	uint32_t node;
	uint8_t kind;
	uint8_t lines;
	uint32_t size; /* of `parts` */
	/* For each line and each of its parts: a 32-bit length and the text. */
	char parts[];
};

struct line_cache {
	const struct line_format *format;
	struct auxflow_code *store;
	bool is_whole;   /* lines have no changing part, so all of a step's text is one part */
	uint32_t *slots; /* offsets in `texts`, or 0 */
	unsigned slot_shift;
	size_t count;
	byte_buffer texts;
};

/* False when out of memory; deinit either way. */
bool line_cache_init(struct line_cache *cache, const struct line_format *format,
		     struct auxflow_code *store);
void line_cache_deinit(struct line_cache *cache);

const struct step_text *line_cache_add(struct line_cache *cache, const struct step *step,
				       const struct context *context);

ALWAYS_INLINE size_t line_cache_slot(const struct line_cache *cache, uint32_t node, uint64_t to,
				     uint64_t view_key)
{
	return hash_mix(((uint64_t)node << 36 ^ to) + view_key) >> cache->slot_shift;
}

/* Valid until the next call. NULL when out of memory. */
ALWAYS_INLINE const struct step_text *
line_cache_get(struct line_cache *cache, const struct step *step, const struct context *context)
{
	uint64_t view_key = context->view.key;

	for (size_t slot = line_cache_slot(cache, step->node, step->to, view_key);
	     likely(cache->slots[slot]); slot = (slot + 1) & UINT64_MAX >> cache->slot_shift) {
		const struct step_text *text =
			(const struct step_text *)(cache->texts.items + cache->slots[slot]);

		if (likely(!((text->ip ^ step->ip) | (text->to ^ step->to) |
			     (text->view_key ^ view_key) | (text->node ^ step->node) |
			     (uint64_t)(text->kind ^ step->kind))))
			return text;
	}
	return line_cache_add(cache, step, context);
}

#include "formats/text/line_cache.h"

enum {
	FIRST_SLOT_SHIFT = 64 - 12,
	MAX_KEPT_BYTES = 40 << 20, /* then it starts again */
	FIRST_TEXT = 8,            /* so that no text is at offset 0 */
};

struct step_text {
	struct step step;
	uint64_t view_key;
	uint32_t size; /* of the parts of all its lines */
	uint32_t line_count;
	/* Offsets in `parts`. Paths share the lines of their steps, which keeps those in the cache.
	 */
	uint32_t lines[];
};

ALWAYS_INLINE size_t line_cache_slot(const struct line_cache *cache, const struct step *step,
				     uint64_t view_key)
{
	return step_hash(step, view_key) >> cache->slot_shift;
}

ALWAYS_INLINE const struct step_text *line_cache_find(const struct line_cache *cache,
						      const struct step *step, uint64_t view_key)
{
	for (size_t slot = line_cache_slot(cache, step, view_key); likely(cache->slots[slot]);
	     slot = (slot + 1) & UINT64_MAX >> cache->slot_shift) {
		const struct step_text *text =
			(const struct step_text *)(cache->texts.items + cache->slots[slot]);

		if (likely(!(steps_difference(&text->step, step) | (text->view_key ^ view_key))))
			return text;
	}
	return NULL;
}

static size_t slot_count(const struct line_cache *cache)
{
	return (size_t)1 << (64 - cache->slot_shift);
}

static struct step_text *text_at(const struct line_cache *cache, size_t offset)
{
	return (struct step_text *)(cache->texts.items + offset);
}

static size_t text_size(size_t line_count)
{
	return (sizeof(struct step_text) + line_count * sizeof(uint32_t) + 7) & ~(size_t)7;
}

static void index_text(struct line_cache *cache, size_t offset)
{
	const struct step_text *text = text_at(cache, offset);
	size_t slot = line_cache_slot(cache, &text->step, text->view_key);

	while (cache->slots[slot])
		slot = (slot + 1) % slot_count(cache);
	cache->slots[slot] = (uint32_t)offset;
}

static bool resize_index(struct line_cache *cache, unsigned slot_shift)
{
	uint32_t *slots = calloc((size_t)1 << (64 - slot_shift), sizeof *slots);

	if (!slots)
		return false;
	free(cache->slots);
	cache->slots = slots;
	cache->slot_shift = slot_shift;
	for (size_t offset = FIRST_TEXT; offset < cache->texts.count;
	     offset += text_size(text_at(cache, offset)->line_count))
		index_text(cache, offset);
	return true;
}

bool line_cache_init(struct line_cache *cache, struct line_layout *layout, struct graph *graph)
{
	*cache = (struct line_cache){ .layout = layout, .graph = graph };
	if (!vec_reserve(&cache->texts, FIRST_TEXT) || !vec_reserve(&cache->chosen, 1))
		return false;
	cache->texts.count = FIRST_TEXT;
	return resize_index(cache, FIRST_SLOT_SHIFT);
}

void line_cache_deinit(struct line_cache *cache)
{
	free(cache->slots);
	vec_free(&cache->texts);
	vec_free(&cache->parts);
	vec_free(&cache->chosen);
}

/* Its lines and their size are left for the caller to fill in. */
static struct step_text *add_text(struct line_cache *cache, const struct step *step,
				  uint64_t view_key, uint32_t line_count)
{
	size_t offset = cache->texts.count;

	/* A quarter full, so that nearly every search ends at its first slot. */
	if ((++cache->count > slot_count(cache) / 4 &&
	     !resize_index(cache, cache->slot_shift - 1)) ||
	    !vec_reserve(&cache->texts, text_size(line_count) + COPY_STRIDE))
		return NULL;
	cache->texts.count += text_size(line_count);
	*text_at(cache, offset) = (struct step_text){ *step, view_key, 0, line_count };
	index_text(cache, offset);
	return text_at(cache, offset);
}

/* ---- Making the text ---- */

struct made_lines {
	uint32_t count;
	uint32_t lines[MAX_NODE_INSTRUCTIONS + 1];
};

static bool add_line(struct line_cache *cache, struct row row, enum line_subject subject,
		     struct made_lines *made)
{
	byte_buffer *parts = &cache->parts;

	if (!vec_reserve(parts, (size_t)LONGEST_LINE + COPY_OVERRUN))
		return false;

	char *start = parts->items + parts->count;
	char *end = cache->layout->put_parts(cache->layout, start, &row, subject);

	if (end && end > start) {
		made->lines[made->count++] = (uint32_t)parts->count;
		parts->count += (size_t)(end - start);
		cache->usual_part_size = parts->count / ++cache->line_count;
	}
	return end;
}

static bool add_lines(struct line_cache *cache, const struct step *step,
		      const struct context *context, struct made_lines *made)
{
	const struct graph *graph = cache->graph;
	const struct node *node = &graph->nodes[step->node];
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (cache->layout->shows_instructions) {
		node_offsets(graph, node, offsets);
		for (unsigned i = 0; i < node->instructions; i++)
			if (!add_line(cache, row_of_step(graph, step, context, offsets, i),
				      LINE_OF_INSTRUCTION, made))
				return false;
	}
	return !cache->layout->shows_branches || step->kind == AUXFLOW_KIND_NONE ||
	       add_line(cache, row_of_branch(graph, step, context), LINE_OF_BRANCH, made);
}

static const struct step_text *add_step(struct line_cache *cache, const struct step *step,
					const struct context *context)
{
	size_t start = cache->parts.count;
	struct made_lines made;

	made.count = 0;
	if (!add_lines(cache, step, context, &made))
		return NULL;

	struct step_text *text = add_text(cache, step, context->view.key, made.count);

	if (text) {
		memcpy(text->lines, made.lines, made.count * sizeof *made.lines);
		text->size = (uint32_t)(cache->parts.count - start);
	}
	return text;
}

static const struct step_text *add_path(struct line_cache *cache, const struct step *path,
					const struct context *context)
{
	struct step steps[MAX_GROUP_STEPS];
	size_t offsets[MAX_GROUP_STEPS];
	size_t count = path_expand(cache->graph, path, cache->layout->shows_instructions, steps);
	uint32_t line_count = 0;

	for (size_t i = 0; i < count; i++) {
		const struct step_text *text = line_cache_find(cache, &steps[i], context->view.key);

		if (!text && !(text = add_step(cache, &steps[i], context)))
			return NULL;
		offsets[i] = (size_t)((const char *)text - cache->texts.items);
		line_count += text->line_count;
	}

	struct step_text *whole = add_text(cache, path, context->view.key, line_count);

	for (size_t i = 0, line = 0; whole && i < count; i++) {
		const struct step_text *text = text_at(cache, offsets[i]);

		for (uint32_t k = 0; k < text->line_count; k++)
			whole->lines[line++] = text->lines[k];
		whole->size += text->size;
	}
	return whole;
}

static NOINLINE const struct step_text *add(struct line_cache *cache, const struct step *step,
					    const struct context *context)
{
	return step->group ? add_path(cache, step, context) : add_step(cache, step, context);
}

static NOINLINE void start_again(struct line_cache *cache)
{
	cache->texts.count = FIRST_TEXT;
	cache->count = cache->line_count = cache->parts.count = 0;
	memset(cache->slots, 0, slot_count(cache) * sizeof *cache->slots);
}

/* In passes, so that the loads of each, which may miss the CPU's cache, overlap. */
FOR_NEWER_CPUS bool line_cache_choose(struct line_cache *cache, struct step_range steps,
				      const struct context *context, size_t *size)
{
	enum {
		LINES_IN_STRIDE = COPY_STRIDE / sizeof(uint32_t)
	};
	uint64_t view_key = context->view.key;

	if (unlikely(cache->texts.count + cache->parts.count > MAX_KEPT_BYTES))
		start_again(cache);
	for (const struct step *step = steps.first; step < steps.end; step++)
		__builtin_prefetch(
			text_at(cache, cache->slots[line_cache_slot(cache, step, view_key)]));
	*size = cache->chosen.count = 0;
	for (const struct step *step = steps.first; step < steps.end; step++) {
		const struct step_text *text = line_cache_find(cache, step, view_key);

		if ((unlikely(!text) && !(text = add(cache, step, context))) ||
		    !vec_reserve(&cache->chosen, text->line_count + (size_t)LINES_IN_STRIDE))
			return false;

		uint32_t *out = cache->chosen.items + cache->chosen.count, done = 0;

		do
			*(stride *)(out + done) = *(const stride *)(text->lines + done);
		while ((done += LINES_IN_STRIDE) < text->line_count);
		cache->chosen.count += text->line_count;
		*size += text->size;
	}
	return true;
}

#include "formats/write/lines/line_cache.h"

bool line_cache_init(struct line_cache *cache, struct line_store *store, struct line_layout *layout,
		     struct graph *graph)
{
	cache->layout = layout;
	cache->graph = graph;
	cache->access.store = store;
	cache->draft = malloc((size_t)LONGEST_LINE + COPY_OVERRUN);
	return cache->draft && vec_reserve(&cache->chosen, 1) && line_access_renew(&cache->access);
}

void line_cache_deinit(struct line_cache *cache)
{
	line_access_deinit(&cache->access);
	vec_free(&cache->chosen);
	free(cache->draft);
}

/* Call it in a pass of its own, so that the loads, which may miss the CPU's cache, overlap. */
ALWAYS_INLINE void fetch_text(const struct line_access *access, const struct step *step,
			      uint64_t view_key)
{
	const char *text = arena_at(
		access->arena,
		atomic_load_explicit(first_slot(access->index, access->shift, step, view_key),
				     memory_order_relaxed));

	__builtin_prefetch(text);
	__builtin_prefetch(text + 64);
}

/* ---- Making the text ---- */

struct made_lines {
	uint32_t count, size;
	uint32_t lines[MAX_NODE_INSTRUCTIONS + 1];
};

static bool add_line(struct line_cache *cache, struct row row, enum line_subject subject,
		     struct made_lines *made)
{
	char *end = cache->layout->put_parts(cache->layout, cache->draft, &row, subject);

	if (!end || end == cache->draft)
		return end;

	size_t size = (size_t)(end - cache->draft);
	uint32_t offset = line_access_take(&cache->access, &cache->access.parts, size);

	if (!offset)
		return false;
	memcpy(arena_at(cache->access.arena, offset), cache->draft, size);
	made->lines[made->count++] = offset;
	made->size += (uint32_t)size;
	cache->made_bytes += size;
	cache->usual_part_size = cache->made_bytes / ++cache->made_lines;
	return true;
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

/* Its lines and their size are left for the caller to fill in. */
static struct step_text *begin_text(struct line_cache *cache, const struct step *step,
				    uint64_t view_key, uint32_t line_count)
{
	size_t size = (sizeof(struct step_text) + line_count * sizeof(uint32_t) + 7) & ~(size_t)7;
	uint32_t offset = line_access_take(&cache->access, &cache->access.texts, size);
	struct step_text *text = arena_at(cache->access.arena, offset);

	if (!offset)
		return NULL;
	*text = (struct step_text){ *step, view_key, 0, line_count };
	return text;
}

static const struct step_text *end_text(struct line_cache *cache, const struct step_text *text)
{
	line_access_publish(&cache->access,
			    (uint32_t)((const char *)text - (char *)cache->access.arena));
	return text;
}

static const struct step_text *add_step(struct line_cache *cache, const struct step *step,
					const struct context *context)
{
	struct made_lines made;
	struct step_text *text;

	made.count = made.size = 0;
	if (!add_lines(cache, step, context, &made) ||
	    !(text = begin_text(cache, step, context->view.shared_key, made.count)))
		return NULL;
	memcpy(text->lines, made.lines, made.count * sizeof *made.lines);
	text->size = made.size;
	return end_text(cache, text);
}

static const struct step_text *add_path(struct line_cache *cache, const struct step *path,
					const struct context *context)
{
	struct step steps[MAX_GROUP_STEPS];
	const struct step_text *texts[MAX_GROUP_STEPS];
	size_t count = path_expand(cache->graph, path, cache->layout->shows_instructions, steps);
	uint32_t line_count = 0;

	for (size_t i = 0; i < count; i++)
		fetch_text(&cache->access, &steps[i], context->view.shared_key);
	for (size_t i = 0; i < count; i++) {
		if (!(texts[i] = line_access_find(&cache->access, &steps[i],
						  context->view.shared_key)) &&
		    !(texts[i] = add_step(cache, &steps[i], context)))
			return NULL;
		line_count += texts[i]->line_count;
	}

	struct step_text *whole = begin_text(cache, path, context->view.shared_key, line_count);

	if (!whole)
		return NULL;
	for (size_t i = 0, line = 0; i < count; i++) {
		for (uint32_t k = 0; k < texts[i]->line_count; k++)
			whole->lines[line++] = texts[i]->lines[k];
		whole->size += texts[i]->size;
	}
	return end_text(cache, whole);
}

static NOINLINE const struct step_text *add(struct line_cache *cache, const struct step *step,
					    const struct context *context)
{
	return step->group ? add_path(cache, step, context) : add_step(cache, step, context);
}

/* ---- Choosing ---- */

FOR_NEWER_CPUS bool line_cache_choose(struct line_cache *cache, struct step_range steps,
				      const struct context *context, size_t *size)
{
	/* Enough for nearly every path, so that the CPU need not guess. */
	enum {
		LINES_AT_ONCE = VECTOR_SIZE / sizeof(uint32_t) * 2
	};
	uint64_t view_key = context->view.shared_key;
	size_t chosen = 0, total = 0;

	if (!line_access_refresh(&cache->access))
		return false;

	/* A copy, which the compiler can keep in registers. */
	struct line_access access = cache->access;

	for (const struct step *step = steps.first; step < steps.end; step++)
		fetch_text(&access, step, view_key);
	cache->chosen.count = 0;
	for (const struct step *step = steps.first; step < steps.end; step++) {
		const struct step_text *text = line_access_find(&access, step, view_key);

		if (unlikely(!text) && !(text = add(cache, step, context)))
			return false;

		size_t lines = text->line_count, room = chosen + lines + LINES_AT_ONCE, done = 0;

		if (unlikely(room > cache->chosen.capacity) && !vec_reserve(&cache->chosen, room))
			return false;

		uint32_t *out = cache->chosen.items + chosen;

		chosen += lines;
		total += text->size;
		do {
			copy_vector(out + done, text->lines + done);
			copy_vector(out + done + LINES_AT_ONCE / 2,
				    text->lines + done + LINES_AT_ONCE / 2);
		} while (unlikely((done += LINES_AT_ONCE) < lines));
	}
	cache->chosen.count = chosen;
	*size = total;
	return true;
}

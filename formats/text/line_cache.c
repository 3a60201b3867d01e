#include "formats/text/line_cache.h"

enum {
	FIRST_SLOT_SHIFT = 64 - 12,
	MAX_TEXT_BYTES = 32 << 20, /* then it starts again */
	FIRST_TEXT = 8,            /* so that no text is at offset 0 */
};

static size_t slot_count(const struct line_cache *cache)
{
	return (size_t)1 << (64 - cache->slot_shift);
}

static struct step_text *text_at(const struct line_cache *cache, size_t offset)
{
	return (struct step_text *)(cache->texts.items + offset);
}

static size_t offset_after(const struct line_cache *cache, size_t offset)
{
	return (offset + offsetof(struct step_text, parts) + text_at(cache, offset)->size + 7) &
	       ~(size_t)7;
}

static void index_text(struct line_cache *cache, size_t offset)
{
	const struct step_text *text = text_at(cache, offset);
	size_t slot = line_cache_slot(cache, text->node, text->to, text->view_key);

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
	     offset = offset_after(cache, offset))
		index_text(cache, offset);
	return true;
}

bool line_cache_init(struct line_cache *cache, const struct line_format *format,
		     struct auxflow_code *store)
{
	*cache = (struct line_cache){ .format = format, .store = store, .is_whole = true };
	for (unsigned i = 0; i < format->column_count; i++)
		cache->is_whole &= field_is_of_code(format->columns[i].field);
	if (!vec_reserve(&cache->texts, FIRST_TEXT))
		return false;
	cache->texts.count = FIRST_TEXT;
	return resize_index(cache, FIRST_SLOT_SHIFT);
}

void line_cache_deinit(struct line_cache *cache)
{
	free(cache->slots);
	vec_free(&cache->texts);
}

/* ---- Making the text ---- */

static void begin_part(struct line_cache *cache, size_t *part)
{
	*part = cache->texts.count;
	cache->texts.count += sizeof(uint32_t);
}

static void end_part(struct line_cache *cache, size_t part)
{
	uint32_t length = (uint32_t)(cache->texts.count - part - sizeof length);

	memcpy(cache->texts.items + part, &length, sizeof length);
}

/* A line has one part after each run of changing columns, and the last has the line's ending. */
static bool add_line(struct line_cache *cache, const struct row *row, size_t *part)
{
	const struct line_format *format = cache->format;
	byte_buffer *texts = &cache->texts;

	if (!vec_reserve(texts, (size_t)FIELD_COUNT * LONGEST_CELL))
		return false;
	if (!cache->is_whole)
		begin_part(cache, part);
	for (const struct column *column = format->columns;
	     column < format->columns + format->column_count; column++) {
		if (field_is_of_code(column->field)) {
			texts->count = (size_t)(put_cell(texts->items + texts->count, format,
							 column, row, cache->store) -
						texts->items);
		} else if (column > format->columns && field_is_of_code(column[-1].field)) {
			end_part(cache, *part);
			begin_part(cache, part);
		}
	}
	texts->count = (size_t)(stpcpy(texts->items + texts->count, format->ending) - texts->items);
	end_part(cache, *part);
	return true;
}

static bool add_lines(struct line_cache *cache, const struct step *step,
		      const struct context *context, uint8_t *lines)
{
	const struct graph *graph = &cache->store->graph;
	const struct node *node = &graph->nodes[step->node];
	bool shows_each = cache->format->show == AUXFLOW_SHOW_INSTRUCTIONS;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1] = { (uint16_t)(node->size - node->last_size),
							node->size };
	size_t part = 0;

	*lines = shows_each ? node->instructions : 1;
	if (shows_each)
		node_offsets(graph, node, offsets);
	if (cache->is_whole) {
		begin_part(cache, &part);
		end_part(cache, part);
	}
	for (unsigned i = 0; i < *lines; i++) {
		bool branches = i + 1 == *lines && step->kind != AUXFLOW_KIND_NONE;
		struct row row = { .context = context,
				   .ip = step->ip + offsets[i],
				   .to = step->to,
				   .has_ip = true,
				   .has_to = branches,
				   .kind = branches ? step->kind : AUXFLOW_KIND_NONE };

		row.bytes = node_bytes(graph, node, offsets[i], offsets[i + 1]);
		row.size = row.bytes ? (uint8_t)(offsets[i + 1] - offsets[i]) : 0;
		if (!add_line(cache, &row, &part))
			return false;
	}
	if (cache->is_whole)
		*lines = 1;
	return true;
}

NOINLINE const struct step_text *line_cache_add(struct line_cache *cache, const struct step *step,
						const struct context *context)
{
	if (cache->texts.count > MAX_TEXT_BYTES) {
		cache->texts.count = FIRST_TEXT;
		cache->count = 0;
		memset(cache->slots, 0, slot_count(cache) * sizeof *cache->slots);
	}
	/* A quarter full, so that nearly every search ends at its first slot. */
	if (++cache->count > slot_count(cache) / 4 && !resize_index(cache, cache->slot_shift - 1))
		return NULL;

	size_t offset = cache->texts.count;
	uint8_t lines;

	if (!vec_reserve(&cache->texts, sizeof(struct step_text) + 4 * COPY_STRIDE))
		return NULL;
	cache->texts.count += offsetof(struct step_text, parts);
	if (!add_lines(cache, step, context, &lines)) {
		cache->texts.count = offset;
		return NULL;
	}

	struct step_text *text = text_at(cache, offset);

	text->ip = step->ip;
	text->to = step->to;
	text->view_key = context->view.key;
	text->node = step->node;
	text->kind = step->kind;
	text->lines = lines;
	text->size = (uint32_t)(cache->texts.count - offset - offsetof(struct step_text, parts));
	cache->texts.count = offset_after(cache, offset);
	index_text(cache, offset);
	return text;
}

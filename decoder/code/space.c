#include "decoder/code/space.h"

enum {
	MAPPINGS_IN_CHUNK = 256
};

struct space space_empty(struct space_pool *pool)
{
	return (struct space){ .owner = ++pool->owners };
}

struct space space_copy(struct space_pool *pool, struct space *space)
{
	space->owner = ++pool->owners;
	return (struct space){ space->root, ++pool->owners, space->hash };
}

void space_pool_forget(struct space_pool *pool, const struct dso *dso)
{
	vec_foreach (chunk, &pool->chunks)
		for (size_t i = chunk == vec_last(&pool->chunks) ? pool->unused : 0;
		     i < MAPPINGS_IN_CHUNK; i++)
			if ((*chunk)[i].dso == dso)
				(*chunk)[i].region = NULL;
}

void space_pool_free(struct space_pool *pool)
{
	vec_foreach (chunk, &pool->chunks)
		free(*chunk);
	vec_free(&pool->chunks);
}

struct mapping *space_find(const struct space *space, uint64_t address)
{
	struct mapping *at = space->root;

	while (at && (address < at->start || address >= at->end))
		at = address < at->start ? at->left : at->right;
	return at;
}

static bool subtree_conflicts(const struct mapping *at, const struct mapping *mapping)
{
	while (at && (at->end <= mapping->start || at->start >= mapping->end))
		at = at->end <= mapping->start ? at->right : at->left;
	return at && (!mappings_agree(at, mapping) || subtree_conflicts(at->left, mapping) ||
		      subtree_conflicts(at->right, mapping));
}

bool space_conflicts(const struct space *space, const struct mapping *mapping)
{
	return subtree_conflicts(space->root, mapping);
}

struct edit {
	struct space_pool *pool;
	uint32_t owner;
};

static struct mapping *duplicate(struct edit edit, const struct mapping *original)
{
	struct space_pool *pool = edit.pool;

	if (!pool->unused) {
		struct mapping *chunk = malloc(MAPPINGS_IN_CHUNK * sizeof *chunk);

		if (!chunk || !vec_push(&pool->chunks, chunk)) {
			free(chunk);
			pool->failed = true;
			return NULL;
		}
		pool->unused = MAPPINGS_IN_CHUNK;
	}

	struct mapping *copy = &(*vec_last(&pool->chunks))[--pool->unused];

	memcpy(copy, original, sizeof *copy);
	copy->owner = edit.owner;
	return copy;
}

static struct mapping *own(struct edit edit, struct mapping *node)
{
	return !node || node->owner == edit.owner ? node : duplicate(edit, node);
}

/* Mappings that start below @address go to @below, the others to @above. */
static void split(struct edit edit, struct mapping *tree, uint64_t address, struct mapping **below,
		  struct mapping **above)
{
	while ((tree = own(edit, tree))) {
		if (tree->start < address) {
			*below = tree;
			below = &tree->right;
			tree = tree->right;
		} else {
			*above = tree;
			above = &tree->left;
			tree = tree->left;
		}
	}
	*below = *above = NULL;
}

static uint64_t priority(const struct mapping *mapping)
{
	uint64_t mixed = hash_mix(mapping->start);

	return hash_mix(mixed ^ mixed >> 32);
}

static struct mapping *join(struct edit edit, struct mapping *below, struct mapping *above)
{
	struct mapping *root, **link = &root;

	while (below && above) {
		bool below_on_top = priority(below) > priority(above);
		struct mapping *top = *link = own(edit, below_on_top ? below : above);

		if (!top)
			return NULL;
		if (below_on_top) {
			link = &top->right;
			below = top->right;
		} else {
			link = &top->left;
			above = top->left;
		}
	}
	*link = below ? below : above;
	return root;
}

/* Put the part of @like from @start to @end after all of @tree. */
static struct mapping *append(struct edit edit, struct mapping *tree, const struct mapping *like,
			      uint64_t start, uint64_t end)
{
	struct mapping part = { .start = start,
				.end = end,
				.file_offset = like->file_offset + (start - like->start),
				.dso = like->dso };

	return join(edit, tree, duplicate(edit, &part));
}

void space_map(struct space_pool *pool, struct space *space, const struct mapping *mapping)
{
	struct edit edit = { pool, space->owner };
	const struct mapping *before =
		mapping->start ? space_find(space, mapping->start - 1) : NULL;
	const struct mapping *after = space_find(space, mapping->end);
	uint64_t start = mapping->start, end = mapping->end;
	struct mapping *below, *replaced, *above;

	uint64_t words[] = { space->hash, start, end, mapping->file_offset,
			     (uintptr_t)mapping->dso };

	space->hash = hash_bytes(words, sizeof words);
	split(edit, space->root, before ? before->start : start, &below, &replaced);
	split(edit, replaced, after ? after->end : end, &replaced, &above);

	/* Neighbours that continue each other become one, so an instruction can span them. */
	if (before && mappings_agree(before, mapping))
		start = before->start;
	else if (before)
		below = append(edit, below, before, before->start, start);
	if (after && mappings_agree(after, mapping))
		end = after->end;
	below = append(edit, below, mapping, start, end);
	if (after && end != after->end)
		below = append(edit, below, after, end, after->end);
	space->root = join(edit, below, above);
}

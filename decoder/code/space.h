/*
 * An address space: the executable mappings of a process, as a tree (a treap) by address.
 * Spaces share their nodes. A change copies the nodes that it does not own, so a fork costs
 * nothing and every earlier state of a process stays whole.
 */
#pragma once

#include "decoder/code/store.h"

struct mapping {
	uint64_t start, end, file_offset;
	struct dso *dso;
	_Atomic(const struct region *) region; /* found on first use */
	struct mapping *left, *right;
	uint32_t owner;
};

/* Holds the nodes of all spaces. All zero is an empty one. */
struct space_pool {
	VEC(struct mapping *) chunks;
	size_t unused; /* in the last chunk */
	uint32_t owners;
	bool failed; /* out of memory */
};

struct space {
	struct mapping *root;
	uint32_t owner;
	uint64_t hash; /* of all that was mapped, so it is the same for a fork that has mapped
			  nothing */
};

/* A space with the mappings that @space has now. Later changes to one spare the other. */
struct space space_copy(struct space_pool *pool, struct space *space);
struct space space_empty(struct space_pool *pool);

/* Whether @mapping would put different bytes where @space already has some. */
bool space_conflicts(const struct space *space, const struct mapping *mapping);
/* Replace whatever @mapping overlaps. Sets `failed` when out of memory. */
void space_map(struct space_pool *pool, struct space *space, const struct mapping *mapping);

struct mapping *space_find(const struct space *space, uint64_t address);

/* Where the mapping begins in its DSO's image, once that was searched for. */
static inline uint64_t offset_in_image(const struct mapping *mapping)
{
	return mapping->file_offset - (mapping->dso ? mapping->dso->apk_offset : 0);
}

/* Whether both put the same byte of the same file at each address that they share. */
static inline bool mappings_agree(const struct mapping *a, const struct mapping *b)
{
	return a->dso == b->dso && a->start - a->file_offset == b->start - b->file_offset;
}

/* @dso has another file now. */
void space_pool_forget(struct space_pool *pool, const struct dso *dso);
void space_pool_free(struct space_pool *pool);

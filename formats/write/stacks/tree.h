/* Call paths with their weights: a node for each function under each distinct stack. */
#pragma once

#include "decoder/calls/functions.h"

enum {
	TREE_HASH_BITS = 29
};

struct tree_node {
	const struct function *function; /* NULL for the root, and for a thread's name */
	const char *name;
	uint32_t parent, first_child, next_sibling; /* 0 is the root, and also none */
	uint32_t child_count : 3;                   /* it stops at a few */
	uint32_t hash : TREE_HASH_BITS;
};

/* Of all the functions on the way to a node. */
ALWAYS_INLINE uint32_t tree_hash(uint32_t of_parent, const struct function *function)
{
	return (uint32_t)(hash_mix(of_parent ^ (uint64_t)(uintptr_t)function << 8) >>
			  (64 - TREE_HASH_BITS));
}

/* A child comes after its parent. All zero has not even a root. */
struct tree {
	VEC(struct tree_node) nodes;
	VEC(uint64_t) weights;  /* apart, so that adding to them touches little memory */
	unsigned columns;       /* of weights, for each node */
	struct index_map index; /* of the nodes with many siblings */
};

/* Leave only the root. */
bool tree_reset(struct tree *tree, unsigned columns);
void tree_deinit(struct tree *tree);

static inline uint64_t *tree_weights(const struct tree *tree, uint32_t node)
{
	return &tree->weights.items[(size_t)node * tree->columns];
}

/* Find or add a child. Names are told apart by their address. 0 when out of memory. */
uint32_t tree_child(struct tree *tree, uint32_t parent, const struct function *function,
		    const char *name);

/* Add a nameless node that is no child of any other. 0 when out of memory. */
uint32_t tree_add_root(struct tree *tree);

/* Put each function that lies deeper than @depth right under one node, which says so. */
bool tree_limit_depth(struct tree *tree, uint32_t depth);

/* Put each node's children in the order of their names. */
bool tree_sort(struct tree *tree);

/* The next node in preorder, or 0. It skips the children unless it @descends. */
uint32_t tree_next(const struct tree *tree, uint32_t node, bool descends, size_t *depth);

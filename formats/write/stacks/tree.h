/* Call paths with their weights: a node for each function under each distinct stack. */
#pragma once

#include "decoder/calls/functions.h"

enum {
	TREE_COLUMNS = 2
};

struct tree_node {
	const struct function *function; /* NULL for the root, and for a thread's name */
	const char *name;
	uint32_t parent, first_child, next_sibling; /* 0 is the root, and also none */
	uint32_t latest_child;                      /* most calls repeat the last */
	uint64_t weight[TREE_COLUMNS], calls[TREE_COLUMNS];
};

/* A child comes after its parent. All zero has not even a root. */
struct tree {
	VEC(struct tree_node) nodes;
	struct index_map index;
};

/* Leave only the root. */
bool tree_reset(struct tree *tree);
void tree_deinit(struct tree *tree);

/* These find or add a child. Names are told apart by their address. 0 when out of memory. */
uint32_t tree_find_child(struct tree *tree, uint32_t parent, const struct function *function,
			 const char *name);

ALWAYS_INLINE uint32_t tree_child(struct tree *tree, uint32_t parent,
				  const struct function *function, const char *name)
{
	uint32_t child = tree->nodes.items[parent].latest_child;

	return child && tree->nodes.items[child].name == name
		       ? child
		       : tree_find_child(tree, parent, function, name);
}

/* Put each function that lies deeper than @depth right under one node, which says so. Only
 * tree_link() may follow. */
bool tree_limit_depth(struct tree *tree, uint32_t depth);

/* Link each node's children in the order of their names. */
bool tree_link(struct tree *tree);

/* After tree_link(): the next node in preorder, or 0. It skips the children unless it @descends. */
uint32_t tree_next(const struct tree *tree, uint32_t node, bool descends, size_t *depth);

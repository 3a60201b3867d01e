#include "formats/write/stacks/tree.h"

enum {
	FEW_CHILDREN = 4 /* most nodes have no more, and need no index */
};

static bool add_node(struct tree *tree, struct tree_node node)
{
	if (tree->nodes.count == NO_INDEX || !vec_reserve(&tree->weights, tree->columns) ||
	    !vec_push(&tree->nodes, node))
		return false;
	for (unsigned i = 0; i < tree->columns; i++)
		tree->weights.items[tree->weights.count++] = 0;
	return true;
}

bool tree_reset(struct tree *tree, unsigned columns)
{
	index_map_clear(&tree->index);
	tree->nodes.count = tree->weights.count = 0;
	tree->columns = columns;
	return add_node(tree, (struct tree_node){ .name = "all" });
}

void tree_deinit(struct tree *tree)
{
	index_map_free(&tree->index);
	vec_free(&tree->nodes);
	vec_free(&tree->weights);
}

uint32_t tree_add_root(struct tree *tree)
{
	return add_node(tree, (struct tree_node){ 0 }) ? (uint32_t)tree->nodes.count - 1 : 0;
}

/* The child, or else 0 and the @key that is free for it. */
static uint32_t find_in_index(const struct tree *tree, uint32_t parent, const char *name,
			      uint64_t *key)
{
	uint32_t child;

	*key = hash_mix(parent) + (uintptr_t)name;
	for (; (child = index_map_get(&tree->index, *key)) != NO_INDEX; ++*key)
		if (tree->nodes.items[child].parent == parent &&
		    tree->nodes.items[child].name == name)
			return child;
	return 0;
}

static bool index_children(struct tree *tree, uint32_t parent)
{
	const struct tree_node *nodes = tree->nodes.items;
	uint64_t key;

	for (uint32_t child = nodes[parent].first_child; child; child = nodes[child].next_sibling)
		if (!find_in_index(tree, parent, nodes[child].name, &key) &&
		    !index_map_put(&tree->index, key, child))
			return false;
	return true;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, const struct function *function,
		    const char *name)
{
	struct tree_node above = tree->nodes.items[parent];
	uint32_t child = above.first_child;
	uint64_t key = 0;

	if (above.child_count > FEW_CHILDREN)
		child = find_in_index(tree, parent, name, &key);
	else
		while (child && tree->nodes.items[child].name != name)
			child = tree->nodes.items[child].next_sibling;
	if (child)
		return child;
	child = (uint32_t)tree->nodes.count;
	if (!add_node(tree, (struct tree_node){ .function = function,
						.name = name,
						.parent = parent,
						.next_sibling = above.first_child,
						.hash = tree_hash(above.hash, function) %
							(1U << TREE_HASH_BITS) }))
		return 0;
	tree->nodes.items[parent].first_child = child;
	tree->nodes.items[parent].child_count = MIN(above.child_count + 1U, FEW_CHILDREN + 1U) & 7;
	if (above.child_count == FEW_CHILDREN)
		return index_children(tree, parent) ? child : 0;
	return above.child_count < FEW_CHILDREN || index_map_put(&tree->index, key, child) ? child
											   : 0;
}

struct placed {
	uint32_t depth;
	uint32_t under; /* where the node's children go */
};

static bool copy_to_depth(const struct tree *tree, struct tree *limited, struct placed *placed,
			  uint32_t depth)
{
	for (uint32_t at = 1; at < tree->nodes.count; at++) {
		const struct tree_node *node = &tree->nodes.items[at];
		uint32_t under = placed[node->parent].under;

		if (placed[at].depth == depth + 1 &&
		    !(under = tree_child(limited, under, NULL, "[deeper]")))
			return false;

		uint32_t copy = tree_child(limited, under, node->function, node->name);

		if (!copy)
			return false;
		*tree_weights(limited, copy) += *tree_weights(tree, at);
		placed[at].under = placed[at].depth > depth ? under : copy;
	}
	return true;
}

bool tree_limit_depth(struct tree *tree, uint32_t depth)
{
	struct placed *placed = calloc(tree->nodes.count, sizeof *placed);
	bool made = placed, is_deeper = false;

	assert(tree->columns == 1);
	for (size_t at = 1; made && at < tree->nodes.count; at++) {
		placed[at].depth = placed[tree->nodes.items[at].parent].depth + 1;
		is_deeper |= placed[at].depth > depth;
	}
	if (is_deeper) {
		struct tree limited = { 0 };

		made = tree_reset(&limited, 1) && copy_to_depth(tree, &limited, placed, depth);
		tree_deinit(tree);
		*tree = limited;
	}
	free(placed);
	return made;
}

struct sibling {
	const char *name;
	uint32_t node;
};

DEFINE_ORDER(compare_siblings, struct sibling, strcmp(a->name, b->name) ?: BY(node))

bool tree_sort(struct tree *tree)
{
	struct tree_node *nodes = tree->nodes.items;
	VEC(struct sibling) siblings = { 0 };
	bool made = true;

	for (struct tree_node *node = nodes; made && node < nodes + tree->nodes.count; node++) {
		uint32_t *link = &node->first_child;

		if (node->child_count < 2)
			continue;
		siblings.count = 0;
		for (uint32_t child = *link; made && child; child = nodes[child].next_sibling)
			made = vec_push(&siblings, (struct sibling){ nodes[child].name, child });
		vec_sort(&siblings, compare_siblings);
		vec_foreach (sibling, &siblings) {
			*link = sibling->node;
			link = &nodes[sibling->node].next_sibling;
		}
		*link = 0;
	}
	vec_free(&siblings);
	return made;
}

uint32_t tree_next(const struct tree *tree, uint32_t node, bool descends, size_t *depth)
{
	const struct tree_node *nodes = tree->nodes.items;

	if (descends && nodes[node].first_child) {
		++*depth;
		return nodes[node].first_child;
	}
	for (; node && !nodes[node].next_sibling; node = nodes[node].parent)
		--*depth;
	return nodes[node].next_sibling;
}

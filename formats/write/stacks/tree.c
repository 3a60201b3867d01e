#include "formats/write/stacks/tree.h"

bool tree_reset(struct tree *tree)
{
	index_map_clear(&tree->index);
	tree->nodes.count = 0;
	return vec_push(&tree->nodes, (struct tree_node){ .name = "all" });
}

void tree_deinit(struct tree *tree)
{
	index_map_free(&tree->index);
	vec_free(&tree->nodes);
}

uint32_t tree_find_child(struct tree *tree, uint32_t parent, const struct function *function,
			 const char *name)
{
	uint32_t child;
	uint64_t key = hash_mix(parent) + (uintptr_t)name;

	for (; (child = index_map_get(&tree->index, key)) != NO_INDEX; key++)
		if (tree->nodes.items[child].parent == parent &&
		    tree->nodes.items[child].name == name)
			return tree->nodes.items[parent].latest_child = child;
	child = (uint32_t)tree->nodes.count;
	if (child == NO_INDEX ||
	    !vec_add(&tree->nodes, &tree->index, key,
		     (struct tree_node){ .function = function, .name = name, .parent = parent }))
		return 0;
	return tree->nodes.items[parent].latest_child = child;
}

bool tree_limit_depth(struct tree *tree, uint32_t depth)
{
	struct tree_node *nodes = tree->nodes.items;
	struct tree limited = { 0 };
	uint32_t deepest = 0;

	/* Until the tree is linked, these two can hold a node's depth and where its children go. */
	for (struct tree_node *node = nodes + 1; node < nodes + tree->nodes.count; node++) {
		node->latest_child = nodes[node->parent].latest_child * !!node->parent + 1;
		deepest = MAX(deepest, node->latest_child);
	}
	if (deepest <= depth)
		return true;

	bool made = tree_reset(&limited);

	for (struct tree_node *node = nodes + 1; made && node < nodes + tree->nodes.count; node++) {
		uint32_t under = nodes[node->parent].first_child;

		if (node->latest_child == depth + 1)
			under = tree_child(&limited, under, NULL, "[deeper]");

		uint32_t copy = under || !node->parent
					? tree_child(&limited, under, node->function, node->name)
					: 0;

		made = copy;
		limited.nodes.items[copy].weight[0] += node->weight[0];
		node->first_child = node->latest_child > depth ? under : copy;
	}
	tree_deinit(tree);
	*tree = limited;
	return made;
}

static int compare_names(const void *left, const void *right, void *context)
{
	const struct tree_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	if (nodes[a].parent != nodes[b].parent)
		return COMPARE(nodes[a].parent, nodes[b].parent);

	int order = strcmp(nodes[a].name, nodes[b].name);

	return order ? order : COMPARE(a, b);
}

bool tree_link(struct tree *tree)
{
	struct tree_node *nodes = tree->nodes.items;
	uint32_t count = (uint32_t)tree->nodes.count, *order = malloc(count * sizeof *order);

	if (!order)
		return false;
	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order + 1, count - 1, sizeof *order, compare_names, nodes);
	while (--count) {
		struct tree_node *node = &nodes[order[count]];

		node->next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = order[count];
	}
	free(order);
	return true;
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

/* Sorts through function pointers, and walks a tree that is deeper than PT's return stack. */
#include "runtime.h"

enum {
	ITEMS = 100,
	ROUNDS = 6,
};

typedef int compare_fn(uint32_t a, uint32_t b);

struct node {
	uint32_t key;
	struct node *children[2];
};

static OUTLINED int by_value(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static OUTLINED int by_value_descending(uint32_t a, uint32_t b)
{
	return by_value(b, a); /* a tail call */
}

static OUTLINED int by_last_digit(uint32_t a, uint32_t b)
{
	return a % 10 == b % 10 ? by_value(a, b) : by_value(a % 10, b % 10);
}

static OUTLINED void merge_sort(uint32_t *items, size_t count, compare_fn *compare)
{
	static uint32_t merged[ITEMS];
	if (count < 2)
		return;
	size_t half = count / 2, left = 0, right = half;
	merge_sort(items, half, compare);
	merge_sort(items + half, count - half, compare);
	for (size_t i = 0; i < count; i++) {
		if (right == count || (left < half && compare(items[left], items[right]) <= 0))
			merged[i] = items[left++];
		else
			merged[i] = items[right++];
	}
	copy_bytes(items, merged, count * sizeof(*items));
}

/* Sorted keys make the tree a list, as deep as there are keys. */
static OUTLINED struct node *build_tree(const uint32_t *keys)
{
	static struct node nodes[ITEMS];
	struct node *root = NULL;
	for (size_t i = 0; i < ITEMS; i++) {
		nodes[i].key = keys[i];
		nodes[i].children[0] = nodes[i].children[1] = NULL;
		if (root)
			nodes[i].children[root->key > keys[i]] = root;
		root = &nodes[i];
	}
	return root;
}

static OUTLINED uint64_t hash_tree(const struct node *node)
{
	if (!node)
		return 1;
	return (hash_tree(node->children[0]) * 31 ^ hash_tree(node->children[1])) * 17 + node->key;
}

int main(void)
{
	static compare_fn *const orders[] = { by_value, by_value_descending, by_last_digit };
	static uint32_t items[ITEMS];
	for (unsigned round = 0; round < ROUNDS; round++) {
		for (size_t i = 0; i < ITEMS; i++)
			items[i] = random_below(10000);
		merge_sort(items, ITEMS, orders[round % 3]);
		print_number(hash_tree(build_tree(items)));
	}
	return 0;
}

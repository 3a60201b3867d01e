/* A table with a B-tree on its key and a hash index on its name, under a mix of queries. */
#include <string.h>

#include "bench.h"

enum {
	QUERIES_PER_MILLION = 520,
	KEY_RANGE = 200000,
	NODE_ROWS = 15,
	BUCKETS = 4096,
	MAX_RESULTS = 64,
};

struct row {
	uint32_t key, balance;
	char name[24];
	struct row *next_in_bucket;
};

struct node {
	unsigned count;
	struct row *rows[NODE_ROWS];
	struct node *children[NODE_ROWS + 1]; /* NULL in a leaf */
};

struct results {
	unsigned count, limit;
	struct row *rows[MAX_RESULTS];
};

static struct node *root;
static struct row *buckets[BUCKETS];

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);
	if (!memory)
		abort();
	return memory;
}

static void name_for_key(char name[24], uint32_t key)
{
	static const char *const kinds[] = { "customer", "shop", "supplier", "bank", "agent" };
	snprintf(name, 24, "%s-%u", kinds[key % 5], key);
}

static struct row **bucket_of(const char *name)
{
	uint32_t hash = 2166136261;
	for (; *name; name++)
		hash = (hash ^ (uint8_t)*name) * 16777619;
	return &buckets[hash % BUCKETS];
}

static struct row *find_by_name(const char *name)
{
	struct row *row = *bucket_of(name);
	while (row && strcmp(row->name, name) != 0)
		row = row->next_in_bucket;
	return row;
}

/* The first row whose key is not below @key. */
static unsigned lower_bound(const struct node *node, uint32_t key)
{
	unsigned low = 0, high = node->count;
	while (low < high) {
		unsigned middle = (low + high) / 2;
		if (node->rows[middle]->key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void insert_at(struct node *node, unsigned at, struct row *row, struct node *right)
{
	for (unsigned i = node->count++; i > at; i--) {
		node->rows[i] = node->rows[i - 1];
		node->children[i + 1] = node->children[i];
	}
	node->rows[at] = row;
	node->children[at + 1] = right;
}

static void split_child(struct node *parent, unsigned at)
{
	const unsigned half = NODE_ROWS / 2;
	struct node *left = parent->children[at], *right = allocate(sizeof(*right));
	memcpy(right->rows, left->rows + half + 1, half * sizeof(*left->rows));
	memcpy(right->children, left->children + half + 1, (half + 1) * sizeof(*left->children));
	left->count = right->count = half;
	insert_at(parent, at, left->rows[half], right);
}

static void tree_insert(struct row *row)
{
	if (root->count == NODE_ROWS) {
		struct node *top = allocate(sizeof(*top));
		top->children[0] = root;
		root = top;
		split_child(top, 0);
	}
	struct node *node = root;
	while (node->children[0]) {
		unsigned at = lower_bound(node, row->key);
		if (node->children[at]->count == NODE_ROWS)
			split_child(node, at);
		else
			node = node->children[at];
	}
	insert_at(node, lower_bound(node, row->key), row, NULL);
}

static void scan(const struct node *node, uint32_t from, struct results *results)
{
	for (unsigned at = lower_bound(node, from); results->count < results->limit; at++) {
		if (node->children[0])
			scan(node->children[at], from, results);
		if (at == node->count || results->count == results->limit)
			return;
		results->rows[results->count++] = node->rows[at];
	}
}

static int by_balance(const void *a, const void *b)
{
	uint32_t left = (*(struct row *const *)a)->balance;
	uint32_t right = (*(struct row *const *)b)->balance;
	return (left > right) - (left < right);
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(struct row *const *)a)->name, (*(struct row *const *)b)->name);
}

static uint32_t deposit(uint32_t key)
{
	char name[24];
	name_for_key(name, key);
	struct row *row = find_by_name(name);
	if (!row) {
		struct row **bucket = bucket_of(name);
		row = allocate(sizeof(*row));
		*row = (struct row){ .key = key, .next_in_bucket = *bucket };
		memcpy(row->name, name, sizeof(name));
		*bucket = row;
		tree_insert(row);
	}
	return row->balance += random_below(1000);
}

static uint32_t median_of_range(uint32_t from, unsigned limit)
{
	struct results results = { .limit = limit };
	scan(root, from, &results);
	qsort(results.rows, results.count, sizeof(*results.rows), from % 3 ? by_balance : by_name);
	return results.count ? results.rows[results.count / 2]->key : 0;
}

int main(int argc, char **argv)
{
	uint64_t checksum = 0;
	root = allocate(sizeof(*root));
	for (uint64_t left = size_argument(argc, argv) * QUERIES_PER_MILLION; left; left--) {
		uint32_t key = random_skewed(KEY_RANGE);
		checksum = checksum * 31 +
			   (random_below(5) < 3
				    ? deposit(key)
				    : median_of_range(key, 1 + random_skewed(MAX_RESULTS)));
	}
	return print_checksum(checksum);
}

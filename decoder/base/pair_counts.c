#include "decoder/base/pair_counts.h"

#include "decoder/base/vec.h"

#include <stdlib.h>

enum {
	FIRST_LOG = 12,
	SLOTS_PER_PAIR = 4
};

static bool allocate(struct pair_counts *counts, unsigned log)
{
	*counts = (struct pair_counts){ .capacity = (size_t)1 << log, .shift = 64 - log };
	counts->slots = calloc(counts->capacity, sizeof *counts->slots);
	return counts->slots;
}

bool pair_counts_init(struct pair_counts *counts)
{
	return allocate(counts, FIRST_LOG);
}

void pair_counts_deinit(struct pair_counts *counts)
{
	free(counts->slots);
}

bool pair_counts_clear(struct pair_counts *counts)
{
	/* One large use must not make all later ones scan its table. */
	if (counts->capacity > MAX(32 * counts->used, 1U << FIRST_LOG)) {
		pair_counts_deinit(counts);
		return pair_counts_init(counts);
	}
	if (counts->used)
		memset(counts->slots, 0, counts->capacity * sizeof *counts->slots);
	counts->used = 0;
	return true;
}

static void insert(struct pair_counts *counts, struct pair_count pair)
{
	struct pair_count *home = pair_slot(counts, pair.first, pair.second), *slot = home;

	while (slot->first && (slot->first != pair.first || slot->second != pair.second))
		slot = &counts->slots[(size_t)(slot + 1 - counts->slots) & (counts->capacity - 1)];
	if (slot->first)
		pair.count += slot->count;
	else
		counts->used++;
	*slot = pair;
	/* The more frequent pair gets the slot that is tried first. */
	if (pair.count > home->count) {
		*slot = *home;
		*home = pair;
	}
}

static bool grow(struct pair_counts *counts)
{
	struct pair_counts larger;

	if (counts->out_of_memory || !allocate(&larger, 65 - counts->shift))
		return false;
	for (size_t i = 0; i < counts->capacity; i++)
		if (counts->slots[i].first)
			insert(&larger, counts->slots[i]);
	free(counts->slots);
	*counts = larger;
	return true;
}

NOINLINE void pair_counts_add_slowly(struct pair_counts *counts, uint32_t first, uint64_t second,
				     uint64_t weight)
{
	if (!first || !weight)
		return;
	if (counts->used * SLOTS_PER_PAIR < counts->capacity || grow(counts))
		insert(counts, (struct pair_count){ second, weight, first });
	else
		counts->out_of_memory = true;
}

DEFINE_ORDER(compare_pairs, struct pair_count, BY(first) ?: BY(second))

void pair_counts_sort(struct pair_counts *counts)
{
	size_t kept = 0;

	for (size_t i = 0; i < counts->capacity; i++)
		if (counts->slots[i].first)
			counts->slots[kept++] = counts->slots[i];
	qsort(counts->slots, kept, sizeof *counts->slots, compare_pairs);
}

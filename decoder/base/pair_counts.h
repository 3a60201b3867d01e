/* How often each pair of numbers came up, such as a branch and its target. */
#pragma once

#include "decoder/base/compiler.h"
#include "decoder/base/index_map.h"

struct pair_count {
	uint64_t second;
	uint64_t count;
	uint32_t first; /* 0 in a free slot */
};

struct pair_counts {
	struct pair_count *slots;
	size_t used, capacity;
	unsigned shift;
	bool out_of_memory;
};

bool pair_counts_init(struct pair_counts *counts);
bool pair_counts_clear(struct pair_counts *counts);
void pair_counts_deinit(struct pair_counts *counts);

void pair_counts_add_slowly(struct pair_counts *counts, uint32_t first, uint64_t second,
			    uint64_t weight);

ALWAYS_INLINE struct pair_count *pair_slot(const struct pair_counts *counts, uint32_t first,
					   uint64_t second)
{
	return &counts->slots[hash_mix(second ^ (uint64_t)first << 34) >> counts->shift];
}

/* A @first of 0 is ignored. */
ALWAYS_INLINE void pair_counts_add(struct pair_counts *counts, uint32_t first, uint64_t second,
				   uint64_t weight)
{
	struct pair_count *slot = pair_slot(counts, first, second);

	if (likely(slot->first == first && slot->second == second))
		slot->count += weight;
	else
		pair_counts_add_slowly(counts, first, second, weight);
}

/* Put the pairs in order in the first `used` slots. Nothing can be added afterwards. */
void pair_counts_sort(struct pair_counts *counts);

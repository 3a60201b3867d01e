#include "decoder/base/pair_index.h"

/* Leaves in @key the first that is free, if the pair is absent. */
static uint32_t search(const struct pair_index *index, struct indexed_pair pair, uint64_t *key)
{
	for (*key = hash_mix(pair.first) + pair.second;; ++*key) {
		const struct indexed_pair *known = vec_find(&index->pairs, &index->map, *key);

		if (!known)
			return NO_INDEX;
		if (known->first == pair.first && known->second == pair.second)
			return (uint32_t)(known - index->pairs.items);
	}
}

uint32_t pair_find(const struct pair_index *index, uint64_t first, uint64_t second)
{
	return search(index, (struct indexed_pair){ first, second }, &(uint64_t){ 0 });
}

uint32_t pair_number(struct pair_index *index, uint64_t first, uint64_t second)
{
	struct indexed_pair pair = { first, second };
	uint64_t key;
	uint32_t number = search(index, pair, &key);

	return number == NO_INDEX && index->pairs.count < NO_INDEX - 1 &&
			       vec_add(&index->pairs, &index->map, key, pair)
		       ? (uint32_t)index->pairs.count - 1
		       : number;
}

void pair_index_free(struct pair_index *index)
{
	vec_free(&index->pairs);
	index_map_free(&index->map);
}

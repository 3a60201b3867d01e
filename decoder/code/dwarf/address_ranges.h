/* Ranges of addresses that can lie inside each other, each with an owner. */
#pragma once

#include "decoder/base/index_map.h"

struct owned_range {
	uint64_t low, high;
	uint32_t owner;
	uint32_t enclosing; /* the nearest earlier range that reaches past this one's start */
};

typedef VEC(struct owned_range) range_list;

/* Once all are added. Of those that start together, the last counts as the innermost. */
bool index_ranges(range_list *ranges);

/* The owner of the innermost range around @address, or NO_INDEX. Lowers @until to where it changes.
 */
uint32_t owner_until(const range_list *ranges, uint64_t address, uint64_t *until);

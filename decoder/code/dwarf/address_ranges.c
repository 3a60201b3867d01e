#include "decoder/code/dwarf/address_ranges.h"

#include "decoder/base/radix_sort.h"

static uint32_t range_around(const range_list *ranges, uint32_t index, uint64_t address)
{
	while (index != NO_INDEX && ranges->items[index].high <= address)
		index = ranges->items[index].enclosing;
	return index;
}

bool index_ranges(range_list *ranges)
{
	bool sorted = vec_radix_sort(ranges, low, 0);

	for (uint32_t i = 0; i < ranges->count; i++)
		ranges->items[i].enclosing = range_around(ranges, i - 1, ranges->items[i].low);
	return sorted;
}

uint32_t owner_until(const range_list *ranges, uint64_t address, uint64_t *until)
{
	if (!ranges->items)
		return NO_INDEX;

	size_t before = vec_count_at_most(ranges, low, address);
	uint32_t index = range_around(ranges, (uint32_t)before - 1, address);

	if (before < ranges->count)
		*until = MIN(*until, ranges->items[before].low);
	if (index == NO_INDEX)
		return NO_INDEX;
	*until = MIN(*until, ranges->items[index].high);
	return ranges->items[index].owner;
}

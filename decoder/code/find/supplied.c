#include "decoder/code/find/supplied.h"

enum {
	/* A caller may offer all the memory of a virtual machine as one range. */
	LARGEST_COPY = 16 << 20,
	/* An instruction can begin in one range and end in the next. */
	MAX_SPILL = 14,
};

static bool holds(const struct auxflow_code_range *range, uint64_t address)
{
	return address >= range->address && address - range->address < range->size;
}

static uint64_t end_of(uint64_t address, uint64_t size)
{
	return address + MIN(size, UINT64_MAX - address);
}

/* Shrink @range so that it holds @address, but nothing from @start to @end. */
static void keep_clear(struct auxflow_code_range *range, uint64_t address, uint64_t start,
		       uint64_t end)
{
	if (start > address) {
		range->size = MIN(range->size, start - range->address);
	} else if (end > range->address) {
		range->bytes = (const uint8_t *)range->bytes + (end - range->address);
		range->size -= end - range->address;
		range->address = end;
	}
}

static bool ask(const struct supplied_code *code, uint64_t address,
		struct auxflow_code_range *range)
{
	size_t later = code->fixed.count;

	while (later && !holds(&code->fixed.items[later - 1], address))
		later--;
	*range = later ? code->fixed.items[later - 1] : (struct auxflow_code_range){ 0 };
	if (address == UINT64_MAX ||
	    (!later && (!code->callback || !code->callback(code->context, address, range) ||
			!range->bytes || !holds(range, address))))
		return false;
	range->size = end_of(range->address, range->size) - range->address;
	for (; later < code->fixed.count; later++) {
		const struct auxflow_code_range *other = &code->fixed.items[later];

		keep_clear(range, address, other->address, end_of(other->address, other->size));
	}
	return true;
}

static uint32_t read_spill(const struct supplied_code *code, uint64_t address, uint8_t *out)
{
	struct auxflow_code_range range;
	uint32_t size = 0;

	while (size < MAX_SPILL && ask(code, address + size, &range))
		for (; size < MAX_SPILL && holds(&range, address + size); size++)
			out[size] = ((const uint8_t *)range.bytes)[address + size - range.address];
	return size;
}

static const struct region *copy_range(const struct supplied_code *code,
				       const struct auxflow_code_range *range)
{
	uint8_t *bytes = malloc(range->size + MAX_SPILL);
	struct region like = { .file_offset = range->address,
			       .bytes = bytes,
			       .size = (uint32_t)range->size,
			       .skew = range->address & 2 };

	if (!bytes)
		return NULL;
	memcpy(bytes, range->bytes, range->size);
	like.spill = read_spill(code, range->address + range->size, bytes + range->size);
	pthread_mutex_lock(&code->store->lock);

	const struct region *region = store_copied_region(code->store, &like);

	pthread_mutex_unlock(&code->store->lock);
	free(bytes);
	return region;
}

struct mapping *supplied_find(struct supplied_code *code, uint64_t address)
{
	size_t below = vec_count_at_most(&code->known, start, address);
	uint64_t lowest = address - address % LARGEST_COPY, highest = end_of(lowest, LARGEST_COPY);
	struct auxflow_code_range range;

	if (below && address < code->known.items[below - 1].end)
		return &code->known.items[below - 1];
	if (!ask(code, address, &range))
		return NULL;
	if (below)
		lowest = MAX(lowest, code->known.items[below - 1].end);
	if (below < code->known.count)
		highest = MIN(highest, code->known.items[below].start);
	keep_clear(&range, address, 0, lowest);
	keep_clear(&range, address, highest, UINT64_MAX);

	const struct region *region = copy_range(code, &range);

	if (!store_check(code->store, region && vec_reserve(&code->known, 1)))
		return NULL;

	struct mapping *mapping = &code->known.items[below];

	memmove(mapping + 1, mapping, (code->known.count++ - below) * sizeof *mapping);
	*mapping = (struct mapping){ .start = range.address,
				     .end = range.address + range.size,
				     .region = region };
	return mapping;
}

void supplied_forget(struct supplied_code *code, uint64_t address, uint64_t size)
{
	size_t kept = 0;

	vec_foreach (mapping, &code->known)
		if (mapping->start >= end_of(address, size) ||
		    end_of(mapping->end, MAX_SPILL) <= address)
			memmove(&code->known.items[kept++], mapping, sizeof *mapping);
	code->known.count = kept;
}

void supplied_deinit(struct supplied_code *code)
{
	vec_free(&code->fixed);
	vec_free(&code->known);
}
